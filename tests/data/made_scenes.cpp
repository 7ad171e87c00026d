#include "data/made_scenes.hpp"
#include <matio.h>
#include <numbers>
#include <utility>
#include "core/random.hpp"
#include "reelmark/core/json.hpp"
#include "video/writer.hpp"

namespace reelmark::test {
namespace {

using MatFile = std::unique_ptr<mat_t, decltype([](mat_t* file) { Mat_Close(file); })>;
using MatVariable = std::unique_ptr<matvar_t, decltype([](matvar_t* variable) { Mat_VarFree(variable); })>;

struct Square {
  bool is_there = false;
  bool is_red = false;
  bool blinks = false;
};

Square square_at(int video, int second, int quarter) {
  RandomStream random(video, "squares", second / 2);
  const bool is_there = std::cmp_not_equal(random.below(4), quarter);
  const std::uint64_t bits = random.next() >> (2 * quarter);
  return {.is_there = is_there, .is_red = (bits & 1) != 0, .blinks = (bits & 2) != 0};
}

}  // namespace

void write_squares(const fs::path& folder, int videos, int seconds) {
  constexpr int fps = 10;
  std::map<std::string, std::string> lists;
  for (int video = 0; video < videos; ++video) {
    const std::string id = fmt::format("-film{:06}", video);
    write_video(folder / "videos" / (id + ".mp4"), {.height = 64, .width = 64}, seconds * fps, fps,
                [&](int frame, int x, int y) {
                  const Square square = square_at(video, frame / fps, x / 32 + 2 * (y / 32));
                  if (!square.is_there || std::max(std::abs(x % 32 - 16), std::abs(y % 32 - 16)) > 12)
                    return std::array{60.0, 128.0, 128.0};
                  return std::array{square.blinks ? 60.0 + 140 * (frame % 2) : 130,
                                    square.is_red ? 90.0 : 200.0, square.is_red ? 200.0 : 90.0};
                });
    std::string& truth = lists[video + 1 < videos ? "ava_train_v2.2.csv" : "ava_val_v2.2.csv"];
    for (int second = 1; second < seconds; second += 2) {
      for (int quarter = 0; quarter < 4; ++quarter) {
        const double left = quarter % 2 == 0 ? 0.1 : 0.6;
        const double top = quarter < 2 ? 0.1 : 0.6;
        const std::string start =
            fmt::format("{},{:04},{:.3f},{:.3f},{:.3f},{:.3f}", id, second, left, top, left + 0.3, top + 0.3);
        lists["boxes.csv"] += start + ",,0.95\n";
        const Square square = square_at(video, second, quarter);
        if (square.is_there) truth += fmt::format("{},{},{}\n", start, square.is_red ? 1 : 2, quarter);
        if (square.is_there && square.blinks) truth += fmt::format("{},3,{}\n", start, quarter);
      }
    }
  }
  for (const auto& [id, name] : {std::pair(1, "red"), {2, "blue"}, {3, "blinks"}})
    lists["ava_action_list_v2.2_for_activitynet_2019.pbtxt"] +=
        fmt::format("item {{\n  name: \"{}\"\n  id: {}\n}}\n", name, id);
  for (const auto& [name, text] : lists) write_atomically(folder / "annotations" / name, text);
}

void write_cycles(const fs::path& file, const std::vector<int>& bounds) {
  std::map<std::string, std::vector<double>> fields = {{"start_frame", {1.0 * bounds.front()}},
                                                       {"end_frame", {1.0 * bounds.back()}},
                                                       {"temporal_bound", {bounds.begin(), bounds.end()}}};
  const int period = bounds[1] - bounds[0];
  for (int frame = bounds.front(); frame <= bounds.back(); ++frame) {
    fields["offset_pre_estimate"].push_back(frame - period + 1 >= bounds.front() ? period - 1 : -1);
    fields["offset_next_estimate"].push_back(frame + period - 1 <= bounds.back() ? period - 1 : -1);
  }
  std::vector<const char*> names;
  for (const auto& [name, values] : fields) names.push_back(name.c_str());
  names.push_back(nullptr);
  const std::array<std::size_t, 2> one = {1, 1};
  const MatVariable label(Mat_VarCreateStruct2("label", 2, one.data(), names.data()));
  for (auto& [name, values] : fields) {
    std::array<std::size_t, 2> shape = {values.size(), 1};
    Mat_VarSetStructFieldByName(
        label.get(), name.c_str(), 0,
        Mat_VarCreate(nullptr, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, shape.data(), values.data(), 0));
  }
  fs::create_directories(file.parent_path());
  const MatFile out(Mat_CreateVer(file.c_str(), nullptr, MAT_FT_MAT5));
  EXPECT_EQ(Mat_VarWrite(out.get(), label.get(), MAT_COMPRESSION_ZLIB), 0);
}

void write_sweeps(const fs::path& video, const fs::path& file, int frames, int period) {
  write_video(video, {.height = 16, .width = 16}, frames, 25, [&](int frame, int /*x*/, int y) {
    return std::array{128 + 100 * std::cos(2 * std::numbers::pi * (1.0 * frame / period - y / 16.0)), 128.0,
                      128.0};
  });
  std::vector<int> bounds;
  for (int bound = 1; bound <= frames; bound += period) bounds.push_back(bound);
  write_cycles(file, bounds);
}

void write_untrimmed_stand_ins(const fs::path& root) {
  write_squares(root / "ava", 2, 8);
  const fs::path detected = root / "ava/annotations/person_box_67091280_iou90";
  for (const char* name : {"ava_detection_train_boxes_and_labels_include_negative_v2.2.csv",
                           "ava_detection_val_boxes_and_labels.csv"})
    write_atomically(detected / name, read_bytes(root / "ava/annotations/boxes.csv"));

  std::string boxes;
  for (const fs::path& video : fs::recursive_directory_iterator(root / "ucf101/UCF-101")) {
    if (video.extension() != ".avi") continue;
    const std::string id = video.stem();
    boxes += id + ",4,0.1,0.1,0.5,0.5,,0.99\n";
    if (id.starts_with("v_Bowling"))
      write_cycles(root / "ucfrep/annotations" / (id.ends_with("g07_c01") ? "val" : "train") / (id + ".mat"),
                   {1, 6, 11});
  }
  write_atomically(root / "ucf101_24/person_boxes.csv", boxes);
  fs::copy_file(fixture("tubes.pkl"), root / "ucf101_24/UCF101v2-GT.pkl");

  Json database;
  for (int video = 0; video < 4; ++video) {
    const std::string id = fmt::format("youtube{:04}", video);
    write_video(
        root / "activitynet/videos" / ("v_" + id + ".mp4"), {.height = 32, .width = 32}, 48, 12,
        [&](int frame, int, int) { return std::array{frame / 12 == video ? 200.0 : 50.0, 128.0, 128.0}; });
    database[id] = {{"subset", video < 3 ? "training" : "validation"}, {"duration", 4.0}};
    database[id]["annotations"].push_back({{"segment", {video, video + 1}}, {"label", "Flashing"}});
  }
  write_atomically(
      root / "activitynet/activity_net.v1-3.min.json",
      to_text({{"version", "VERSION 1.3"}, {"taxonomy", Json::array()}, {"database", database}}));
  write_atomically(root / "activitynet/cuhk_val_simp_share.json",
                   R"({"class": ["Flashing"], "results": {"youtube0003": [0.9]}})");
}

}  // namespace reelmark::test
