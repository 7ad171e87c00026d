#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include "data/shapes.hpp"

namespace reelmark {

// In place of a label map, it has every class of the truth scored.
constexpr const char* every_ava_class = "all";

// A line of one of AVA's CSV files. One of two cells names only a keyframe.
struct AvaRow {
  std::size_t line = 0;
  std::string_view video;  // Valid during the visit.
  double second = 0;
  std::optional<Box> box;
  std::optional<int> action;   // From 1. A person detector's rows may leave it empty.
  std::optional<double> last;  // The person's id in the truth, and otherwise a score.
  bool last_is_empty = false;  // Its cell is there.
};

// Holds one line at a time. Throws InputError.
void read_ava_rows(const std::filesystem::path& file, const std::function<void(const AvaRow&)>& visit);
// The names of a .pbtxt file, by id. Throws InputError.
std::map<int, std::string> read_ava_label_map(const std::filesystem::path& file);

}  // namespace reelmark
