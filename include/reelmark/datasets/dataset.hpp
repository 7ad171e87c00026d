#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "reelmark/support/segment.hpp"
#include "reelmark/support/setting.hpp"

namespace reelmark {

enum class Split : std::uint8_t { train, val, test };

std::string name_of(Split split);
// In any letter case, with "training", "validation" and the like.
std::optional<Split> parse_split(std::string_view text);

constexpr int unlabelled = -1;

struct Video {
  std::string id;
  std::filesystem::path path;  // A video file or a folder of frames.
  Segment segment;
  int label = unlabelled;
  Split split = Split::test;
};

// What a list format knows of a split that has no published fingerprint.
struct SplitOrigin {
  std::string name;
  std::string note;
};

// What every list format is read into.
struct Dataset {
  std::filesystem::path source;  // The list, for messages.
  Names classes;
  std::vector<Video> videos;
  std::optional<SplitOrigin> split_origin;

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

// The folder that `videos` names, which must exist; `fallback` without that key.
std::filesystem::path videos_folder(const Setting& settings, const std::filesystem::path& fallback);

Dataset read_csv_dataset(const Setting& settings);
Dataset read_ucf101_dataset(const Setting& settings);
Dataset read_few_shot_dataset(const Setting& settings);
Dataset read_finegym_few_shot_dataset(const Setting& settings);

}  // namespace reelmark
