#pragma once

#include <cmath>
#include <numbers>

#include "core/random.hpp"
#include "data/shapes.hpp"
#include "helpers/files.hpp"
#include "video/writer.hpp"

namespace reelmark::test {

// A small Perception Test in its publisher's layout: annotations/, videos/, and a grounded_boxes.csv with the
// true boxes of the middle frame. In each video two shaded rectangles swing over a patterned ground, and
// swell and shrink. Its videos are video_0 and on: the validation split, then training, then the test split.
struct PerceptionStandIn {
  int validation = 3;
  int training = 2;
  int test = 1;  // Test videos have only what a predictor is given.
  int frames = 40;
  int fps = 20;
  Size size = {.height = 64, .width = 96};

  void write(const fs::path& folder) const {
    std::string boxes = "video,question,x1,y1,x2,y2\n";
    int video = 0;
    for (const auto& [split, count] : {std::pair("valid", validation), {"train", training}, {"test", test}}) {
      Json entries = Json::object();
      Json cuts = Json::object();
      for (int i = 0; i < count; ++i, ++video) {
        const std::string id = fmt::format("video_{}", video);
        const Scene scene(video, fps);
        write_video(folder / "videos" / (id + ".mp4"), size, frames, fps, [&](int frame, int x, int y) {
          return scene.colour(frame, {.x = (x + 0.5) / size.width, .y = (y + 0.5) / size.height});
        });
        entries[id] = annotations(scene, video, split);
        cuts[id] = -1;
        for (const auto& [question, shape] : {std::pair(3, 0), {7, 0}, {7, 1}})
          boxes +=
              fmt::format("{},{},{}\n", id, question, fmt::join(corners(scene.box(shape, frames / 2)), ","));
      }
      write_atomically(folder / "annotations" / fmt::format("all_{}.json", split), to_text(entries));
      if (std::string_view(split) != "test")
        write_atomically(folder / "annotations" / fmt::format("cut_frame_mapping_{}.json", split),
                         to_text(cuts));
    }
    write_atomically(folder / "grounded_boxes.csv", boxes);
  }

 private:
  class Scene {
   public:
    Scene(int video, int fps) : fps_(fps) {
      RandomStream random(0, "scene", video);
      for (double& phase : phases_) phase = 2 * std::numbers::pi * random.uniform();
    }

    // Each shape keeps to its half of the frame.
    Box box(int shape, int frame) const {
      const double turn = 2.5 * frame / fps_ + phases_[shape];
      const double x = 0.5 + 0.28 * std::sin(turn);
      const double y = 0.25 + 0.5 * shape + 0.04 * std::cos(turn);
      const double half = 0.16 + 0.02 * std::sin(turn / 2);
      return {.left = x - half, .top = y - half, .right = x + half, .bottom = y + half};
    }

    std::array<double, 3> colour(int frame, Point at) const {
      const int shape = at.y < 0.5 ? 0 : 1;
      const auto [left, top, right, bottom] = box(shape, frame);
      const double across = (at.x - left) / (right - left);
      const double down = (at.y - top) / (bottom - top);
      if (across >= 0 && across < 1 && down >= 0 && down < 1)
        return {shape == 0 ? 180.0 : 70.0, 60 + 136 * across, 60 + 136 * down};
      return {125 + 15 * std::sin(9 * at.x + phases_[2]), 128 + 15 * std::sin(7 * at.y + phases_[3]),
              128 + 15 * std::sin(5 * (at.x + at.y))};
    }

   private:
    int fps_;
    std::array<double, 4> phases_{};
  };

  static std::array<double, 4> corners(const Box& box) { return {box.left, box.top, box.right, box.bottom}; }

  // The second shape is given late, and at a frame between those that trackers sample.
  static int given_at(int shape) { return shape == 0 ? 0 : 5; }

  Json object(const Scene& scene, int shape, int end) const {
    Json track = {{"id", shape}, {"label", "rectangle"}};
    for (int frame = 0; frame < end; frame += frame < 5 ? 5 : std::max(5, frames / 20)) {
      track["frame_ids"].push_back(frame);
      track["bounding_boxes"].push_back(corners(scene.box(shape, frame)));
      track["initial_tracking_box"].push_back(frame == given_at(shape) ? 1 : 0);
    }
    return track;
  }

  static Json point(const Scene& scene, int id, int end) {
    const int shape = id / 2;
    const double share = id % 2 == 0 ? 0.3 : 0.7;
    Json track = {{"id", id}, {"points", Json::array({Json::array(), Json::array()})}};
    for (int frame = given_at(shape); frame < end; ++frame) {
      const Box box = scene.box(shape, frame);
      track["frame_ids"].push_back(frame);
      track["points"][0].push_back(std::lerp(box.top, box.bottom, share));
      track["points"][1].push_back(std::lerp(box.left, box.right, share));
    }
    return track;
  }

  Json events(int video) const {
    Json list = Json::array();
    for (int id = 0; id < 2; ++id) {
      const double microseconds = 1e6 * frames / fps;
      list.push_back({{"id", id},
                      {"label_id", (id + video) % 2},
                      {"timestamps", {(0.1 + 0.5 * id) * microseconds, (0.4 + 0.5 * id) * microseconds}}});
    }
    return list;
  }

  Json annotations(const Scene& scene, int video, const std::string& split) const {
    const bool answered = split != "test";
    const auto end = [&](int shape) { return answered ? frames : given_at(shape) + 1; };
    Json entry = {{"metadata",
                   {{"split", split},
                    {"frame_rate", fps},
                    {"num_frames", frames},
                    {"resolution", {size.height, size.width}},
                    {"is_camera_moving", 0}}}};
    for (int shape = 0; shape < 2; ++shape)
      entry["object_tracking"].push_back(object(scene, shape, end(shape)));
    for (int id = 0; id < 4; ++id) entry["point_tracking"].push_back(point(scene, id, end(id / 2)));
    Names options = {"two", "one", "three"};
    std::ranges::rotate(options, options.begin() + video % 3);
    Json choice = {{"id", 0},
                   {"question", "How many shapes move?"},
                   {"options", options},
                   {"reasoning", "descriptive"},
                   {"tag", Names{"object counting"}}};
    Json light = {{"id", 3}, {"question", "Track the light shape."}};
    Json both = {{"id", 7}, {"question", "Track what moves."}};
    if (answered) {
      choice["answer_id"] = (3 - video % 3) % 3;
      light["answers"] = Json::array({0});
      both["answers"] = Json::array({0, 1});
      entry["action_localisation"] = entry["sound_localisation"] = events(video);
    }
    entry.update({{"mc_question", Json::array({choice})}, {"grounded_question", Json::array({light, both})}});
    return entry;
  }
};

}  // namespace reelmark::test
