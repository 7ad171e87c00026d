#pragma once

#include <span>
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

// A multiple-choice question about one video, in BenchCheck's form.
struct Item {
  std::string id;
  std::string benchmark;
  std::string group;  // May be empty.
  std::string question;
  Names options;
  std::size_t answer = 0;
  std::string video_id;
  std::filesystem::path path;  // As it is listed. Empty in a file that is only scored.
  double seconds = 0;          // 0 if it is not given.
  bool is_reversed = false;
  std::string licence;
  std::string source_version;
  std::size_t file = 0;   // Among those that were read.
  std::size_t video = 0;  // In the dataset.

  double chance() const { return 1 / static_cast<double>(options.size()); }
};

const Names& capability_groups();

// From files of JSON lines. Throws InputError.
std::vector<Item> read_items(std::span<const std::filesystem::path> files);

struct QuestionSet final : Annotations {
  std::vector<std::filesystem::path> files;
  std::vector<Item> items;
};

}  // namespace reelmark::data
