#pragma once

#include <fmt/ranges.h>

#include <map>

#include "core/files.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"
#include "video/writer.hpp"

// Tiny made-up datasets in their publishers' layouts, where jobs/site.toml looks for them.
namespace reelmark::test {

class StandIns {
 public:
  explicit StandIns(fs::path root) : root_(std::move(root)) {}

  void write() {
    ucf101();
    hmdb51();
    ntu60();
    finegym();
    ssv2();
    epic100();
    kinetics400();
    diving48();
    charades();
    for (const auto& [name, text] : lists_) write_atomically(root_ / name, text);
  }

 private:
  static constexpr int fps = 12;

  struct Clip {
    int number;
    int label;
    bool trains;
  };

  // Two to train on and one to test, of each class.
  static std::vector<Clip> clips(int classes = 3) {
    std::vector<Clip> all;
    for (int i = 0; i < 3 * classes; ++i)
      all.push_back({.number = i + 1, .label = i % classes, .trains = i < 2 * classes});
    return all;
  }

  // A second for each label, which sets the colour. No two seconds have the same drifting stripes.
  void film(const fs::path& name, const std::vector<int>& labels) {
    const int first = seconds_;
    seconds_ += static_cast<int>(labels.size());
    write_video(root_ / name, {.height = 32, .width = 32}, fps * static_cast<int>(labels.size()), fps,
                [&](int frame, int x, int y) {
                  const int second = first + frame / fps;
                  const int label = labels[frame / fps];
                  const int stripe = (x + frame + second / 16 * y) % 16 < 8 ? 60 : 0;
                  const int shade = label / 3;
                  return std::array{50.0 + stripe + 6 * (second % 16), 60.0 + 60 * (label % 3),
                                    90.0 + 40 * shade};
                });
  }

  // A CSV list, which has its header once.
  std::string& table(const std::string& name, const std::string& header) {
    return lists_.try_emplace(name, header).first->second;
  }

  void ucf101() {
    const Names classes = {"Bowling", "Diving", "Rowing"};
    lists_["ucf101/ucfTrainTestlist/classInd.txt"] = "1 Bowling\r\n2 Diving\r\n3 Rowing\r\n";
    for (const auto& [number, label, trains] : clips()) {
      const std::string path = fmt::format("{0}/v_{0}_g{1:02}_c01.avi", classes[label], 14 - number);
      film("ucf101/UCF-101/" + path, {label});
      lists_[fmt::format("ucf101/ucfTrainTestlist/{}list01.txt", trains ? "train" : "test")] +=
          trains ? fmt::format("{} {}\r\n", path, label + 1) : path + "\r\n";
    }
  }

  void hmdb51() {
    const Names classes = {"clap", "jump", "wave"};
    for (const auto& [number, label, trains] : clips()) {
      const std::string name = fmt::format("film{}_{}_f_cm_np1_fr_med_0.avi", number, classes[label]);
      film(fs::path("hmdb51/hmdb51_org") / classes[label] / name, {label});
      lists_[fmt::format("hmdb51/testTrainMulti_7030_splits/{}_test_split1.txt", classes[label])] +=
          fmt::format("{} {} \n", name, trains ? 1 : 2);
    }
  }

  void ntu60() {
    for (const auto& [number, label, trains] : clips()) {
      const int subject = trains ? 1 + (number - 1) / 3 : 3;
      film(fmt::format("ntu60/nturgb+d_rgb/S001C001P{:03}R001A{:03}_rgb.avi", subject, label + 1), {label});
    }
  }

  // Two vaults, three floor elements of which two are leaps, and two circles on the uneven bars.
  void finegym() {
    const std::vector<int> classes = {0, 1, 6, 7, 20, 74, 75};
    Json times;
    std::map<std::string, std::vector<int>> videos;
    for (const auto& [number, label, trains] : clips(7)) {
      const std::string video = trains ? "gymtraining" : "gym-testing";
      const auto second = static_cast<int>(videos[video].size());
      videos[video].push_back(label);
      const std::string event = fmt::format("E_{:06}_{:06}", second, second + 1);
      times[video][event] = Json::parse(fmt::format(
          R"({{"timestamps": [[{}, {}]], "segments": {{"A_0000_0001": {{"timestamps": [[0, 1]]}}}}}})",
          second, second + 1));
      for (const int gym : {99, 288}) {
        lists_[fmt::format("finegym/annotations/gym{}_{}.txt", gym,
                           trains ? "train_element_v1.0" : "val_element")] +=
            fmt::format("{}_{}_A_0000_0001 {}\n", video, event, classes[label] * (gym == 99 ? 1 : 3));
      }
    }
    lists_["finegym/annotations/finegym_annotation_info_v1.0.json"] = to_text(times);
    for (const auto& [video, labels] : videos) film("finegym/videos/" + video + ".mp4", labels);
  }

  void ssv2() {
    const Names verbs = {"Lifting", "Rolling", "Waving"};
    std::map<std::string, Json> parts;
    for (const auto& [number, label, trains] : clips()) {
      film(fmt::format("ssv2/20bn-something-something-v2/{}.webm", number), {label});
      parts["labels"][verbs[label] + " something"] = std::to_string(label);
      parts[trains ? "train" : "validation"].push_back(
          {{"id", std::to_string(number)}, {"template", verbs[label] + " [something]"}});
    }
    for (const auto& [part, json] : parts) lists_["ssv2/labels/" + part + ".json"] = to_text(json);
  }

  void epic100() {
    std::map<std::string, std::vector<int>> videos;
    for (const auto& [number, label, trains] : clips()) {
      const std::string video = trains ? "P01_101" : "P01_11";
      const std::size_t second = videos[video].size();
      videos[video].push_back(label);
      table(fmt::format("epic100/epic-kitchens-100-annotations/EPIC_100_{}.csv",
                        trains ? "train" : "validation"),
            "narration_id,participant_id,video_id,start_timestamp,stop_timestamp,verb_class,noun_class\n") +=
          fmt::format("{0}_{1},P01,{0},00:00:{1:02}.00,00:00:{2:02}.00,{3},{4}\n", video, second, second + 1,
                      label, 10 + label);
    }
    for (const auto& [video, labels] : videos)
      film("epic100/EPIC-KITCHENS/P01/videos/" + video + ".MP4", labels);
  }

  void kinetics400() {
    const Names classes = {"air drumming", "bowling", "yoga"};
    for (const auto& [number, label, trains] : clips()) {
      const std::string split = trains ? "train" : "val";
      film(fmt::format("kinetics400/{}/youtube{:04}_000010_000020.mp4", split, number), {label});
      table("kinetics400/annotations/" + split + ".csv",
            "label,youtube_id,time_start,time_end,split,is_cc\n") +=
          fmt::format("\"{}\",youtube{:04},10,20,{},0\n", classes[label], number, split);
    }
  }

  void diving48() {
    std::map<std::string, Json> parts;
    for (const auto& [number, label, trains] : clips()) {
      const std::string split = trains ? "train" : "test";
      const std::string name = fmt::format("{}_{:05}", split, number);
      film("diving48/rgb/" + name + ".mp4", {label});
      parts[split].push_back({{"vid_name", name}, {"label", label}, {"start_frame", 0}, {"end_frame", fps}});
    }
    for (const auto& [split, json] : parts) lists_["diving48/Diving48_V2_" + split + ".json"] = to_text(json);
  }

  void charades() {
    for (const auto& [number, label, trains] : clips()) {
      film(fmt::format("charades/Charades_v1_480/AAAA{}.mp4", number), {label});
      table(fmt::format("charades/Charades/Charades_v1_{}.csv", trains ? "train" : "test"),
            "id,subject,script,actions,length\r\n") +=
          fmt::format("AAAA{0},S00{0},\"A person waits, and leaves.\",c00{1} 0.00 0.80{2},1.00\r\n", number,
                      label, number % 2 == 0 ? ";c156 0.50 1.20" : "");
    }
  }

  fs::path root_;
  std::map<std::string, std::string> lists_;
  int seconds_ = 0;
};

inline void write_stand_ins(const fs::path& root) { StandIns(root).write(); }

}  // namespace reelmark::test
