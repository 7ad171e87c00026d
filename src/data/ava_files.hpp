#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include "data/shapes.hpp"

namespace reelmark::data {

// The value of `label_map` that scores every class of the ground truth.
constexpr const char* every_ava_class = "all";

// A line of one of AVA's CSV files. A line with only two cells names a keyframe without a box.
struct AvaRow {
  std::size_t line = 0;
  std::string_view video;  // Valid during the visit.
  double second = 0;
  std::optional<Box> box;
  std::optional<int> action;   // From 1. A person detector's rows may leave it empty.
  std::optional<double> last;  // The person's id in the truth, and otherwise a score.
  bool last_is_empty = false;  // The last cell is present but empty.
};

// Streams the file, holding one line at a time. Throws InputError.
void read_ava_rows(const std::filesystem::path& file, const std::function<void(const AvaRow&)>& visit);
// The names of a .pbtxt file, by id. Throws InputError.
std::map<int, std::string> read_ava_label_map(const std::filesystem::path& file);

}  // namespace reelmark::data
