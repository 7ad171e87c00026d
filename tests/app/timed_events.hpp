#pragma once

#include "core/bytes.hpp"
#include "core/random.hpp"
#include "data/shapes.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {

// Videos of 16 s, each with two actions and two sounds of three classes, at unrelated times.
class TimedEvents : public Program {
 protected:
  static constexpr int training_videos = 32;
  static constexpr int all_videos = 44;
  static constexpr int seconds = 16;

  static std::string id_of(int video) { return fmt::format("video_{:05}", video); }

  static std::vector<Event> events_of(int video, std::string_view kind) {
    RandomStream random(0, kind, video);
    std::vector<Event> events;
    for (const double half : {0, seconds / 2}) {
      const double start = half + 0.5 + 3 * random.uniform();
      events.push_back({.label = static_cast<int>(random.below(3)),
                        .when = {.start = start, .end = start + 2 + 2 * random.uniform()}});
    }
    return events;
  }

  // An action is a box in its class's colour, and a sound is a tone at its class's pitch, in noise.
  void write_videos(int count = all_videos) const {
    std::string arguments;
    for (int video = 0; video < count; ++video) {
      std::string picture = fmt::format("color=gray:s=32x32:r=4:d={}", seconds);
      for (const auto& [label, when] : events_of(video, "action"))
        picture += fmt::format(",drawbox={}:4:20:24:{}:fill:enable='between(t,{},{})'", video % 12,
                               std::array{"red", "green", "blue"}.at(label), when.start, when.end);
      std::string sound = "0.05*random(0)";
      for (const auto& [label, when] : events_of(video, "sound"))
        sound += fmt::format("+0.3*sin({}*t)*between(t,{},{})", 2000 * (label + 1), when.start, when.end);
      arguments += fmt::format(
          " -filter_complex \"{0}[v{2}];aevalsrc='{1}':s=4000:d={3}[a{2}]\" -map [v{2}] -map [a{2}] -c:v "
          "mpeg4 "
          "-threads 1 -c:a pcm_s16le videos/{4}.mkv",
          picture, sound, video, seconds, id_of(video));
    }
    const Finished finished =
        shell(here, "mkdir videos && ffmpeg -v error -filter_complex_threads 1" + arguments);
    ASSERT_EQ(finished.code, 0) << finished.log;
  }

  // The label ids have gaps, as a subset's do.
  void write_perception_test(int count = all_videos) const {
    Json all;
    for (int video = 0; video < count; ++video) {
      Json& entry = all[id_of(video)];
      entry["metadata"] = {{"split", video % 11 < 8 ? "train" : "valid"},
                           {"frame_rate", 4},
                           {"num_frames", 4 * seconds},
                           {"resolution", {32, 32}}};
      for (const std::string kind : {"action", "sound"}) {
        for (const auto& [label, when] : events_of(video, kind))
          entry[kind + "_localisation"].push_back(
              {{"label_id", 5 * label + 2}, {"timestamps", {when.start * 1e6, when.end * 1e6}}});
      }
    }
    here.write("truth.json", to_text(all));
  }

  static std::string class_name(int label) {
    return std::array{"Archery", "Playing \"polo\"", "Zumba"}.at(label);
  }

  // With a .npy for each video: a row for each half second, of noise and each class's presence.
  void write_activitynet() const {
    Json database;
    for (int video = 0; video < all_videos; ++video) {
      Json& entry = database[id_of(video)] = {{"subset", video < training_videos ? "training" : "validation"},
                                              {"duration", seconds}};
      RandomStream random(0, "noise", video);
      std::vector<float> rows(2 * seconds * 3);
      for (float& value : rows) value = static_cast<float>(random.uniform() / 4);
      for (const auto& [label, when] : events_of(video, "action")) {
        entry["annotations"].push_back({{"label", class_name(label)}, {"segment", {when.start, when.end}}});
        for (int row = 0; row < 2 * seconds; ++row)
          rows[3 * row + label] += static_cast<float>(
              std::max(0.0, std::min(2 * when.end, row + 1.0) - std::max<double>(2 * when.start, row)));
      }
      write_npy(video, rows, 3);
    }
    here.write("truth.json",
               to_text({{"version", "VERSION 1.3"}, {"taxonomy", Json::array()}, {"database", database}}));
  }

  void write_npy(int video, const std::vector<float>& values, std::size_t width) const {
    const std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                                           values.size() / width, width);
    here.write("tsp/v_" + id_of(video) + ".npy",
               fmt::format("\x93NUMPY\1{0}v{0}{1:117}\n{2}", '\0', header, bytes_of(values)));
  }
};

}  // namespace reelmark::test
