#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <memory>
#include "reelmark/core/hash.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/segment.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::data {

enum class Split : std::uint8_t { train, val, test };

std::string name_of(Split split);
// In any letter case, with "training", "validation" and the like.
std::optional<Split> parse_split(std::string_view text);

constexpr int unlabelled = -1;

// One of the labels of a video that has several, and when in the video it applies.
struct Action {
  int label = 0;
  Segment when;
};

struct Video {
  std::string id;
  std::filesystem::path path;  // A video file or a folder of frames.
  Segment segment;
  int label = unlabelled;
  Split split = Split::test;
  std::string group;            // Its recording or subject, if known. A group must stay in one split.
  std::vector<Action> actions;  // In place of `label`, where the dataset is multi_label.
};

// The name of a split that has no published fingerprint, and a note on where it comes from.
struct SplitOrigin {
  std::string name;
  std::string note;
};

// The boxes, times or questions of a dataset whose truth is not a label for each video.
struct Annotations {
  Annotations() = default;
  Annotations(const Annotations&) = delete;
  Annotations& operator=(const Annotations&) = delete;
  virtual ~Annotations() = default;

  Digest content;  // The digest of the annotation files.
};

// What every list format is read into.
struct Dataset {
  std::filesystem::path source;  // The list, for messages.
  Names classes;
  std::vector<Video> videos;
  std::optional<SplitOrigin> split_origin;
  std::string benchmark;  // Which published dataset it is, such as "ucf101" or "fx_s1". May be empty.
  int fold = 1;
  bool multi_label = false;
  std::optional<double> frame_rate;  // The frame rate of the publisher's folders of frames.
  std::shared_ptr<const Annotations> annotations;

  // Throws std::bad_cast for another kind, so a task must first check the dataset's format.
  template <class Kind>
  const Kind& annotations_as() const {
    return dynamic_cast<const Kind&>(*annotations);
  }

  // The videos of a split that can be trained on or scored: the labelled ones, or all if it is multi_label.
  std::vector<std::size_t> with_targets(Split split) const;

  // The labelled videos of one split, or of all.
  std::vector<std::size_t> labelled(std::optional<Split> split) const;
};

// Gathers a list's videos, and refuses an id that is listed twice.
class DatasetBuilder {
 public:
  // `place` is the file and line.
  void add(Video video, const std::string& place);
  Dataset finish(std::filesystem::path source, Names classes);

 private:
  std::vector<Video> videos_;
  std::unordered_map<std::string, std::string> places_;
};

// A path as a list has it. Backslashes, from lists made on Windows, separate folders too.
std::string listed_path(std::string text);

Dataset read_csv_dataset(const Setting& settings);
Dataset read_ucf101_dataset(const Setting& settings);
Dataset read_few_shot_dataset(const Setting& settings);
Dataset read_finegym_few_shot_dataset(const Setting& settings);

}  // namespace reelmark::data
