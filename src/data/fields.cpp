#include "data/fields.hpp"

#include <cmath>
#include <utility>

#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {

std::string name_in(std::string text, std::string_view field, const std::string& place) {
  if (text.empty()) fail<InputError>("{}: {} is empty", place, field);
  if (text == "#NAME?") {
    fail<InputError>("{}: {} is '#NAME?'; a spreadsheet took it for a formula, so use the original file",
                     place, field);
  }
  return text;
}

int number_in(const std::string& text, std::size_t limit, std::string_view field, const std::string& place) {
  // pandas writes 3.0 for 3 in a column that has ever had a gap.
  const std::optional<double> number = parse_number<double>(text);
  if (!number || *number != std::floor(*number) || *number < 0 || *number >= static_cast<double>(limit)) {
    fail<InputError>("{}: {} is '{}'; expected a whole number from 0 to {}", place, field, text, limit - 1);
  }
  return static_cast<int>(*number);
}

double seconds_in(const std::string& text, std::string_view field, const std::string& place) {
  const std::optional<double> seconds = parse_number<double>(text);
  if (!seconds || !std::isfinite(*seconds) || *seconds < 0) {
    fail<InputError>("{}: {} is '{}'; expected seconds, such as 12.5", place, field, text);
  }
  return *seconds;
}

Split split_in(const std::string& text, std::string_view field, const std::string& place) {
  if (const std::optional<Split> split = parse_split(text)) return *split;
  fail<InputError>("{}: {} is '{}'; expected train, val or test", place, field, text);
}

Split split_in(const JsonView& value) {
  if (const std::optional<Split> split = parse_split(value.text())) return *split;
  value.reject(fmt::format("is '{}'; expected training, validation or testing", value.text()));
}

std::optional<int> take_last_number(std::string& text) {
  const std::size_t gap = text.find_last_of(" \t,;");
  if (gap == std::string::npos) return std::nullopt;
  const std::optional<int> number = parse_number<int>(std::string_view(text).substr(gap + 1));
  if (number) text = trimmed(text.substr(0, text.find_last_not_of(" \t,;", gap) + 1));
  return number;
}

LabelledClip labelled_clip_in(const Line& line, std::size_t classes) {
  std::string path = listed_path(line.text);
  const std::optional<int> label = take_last_number(path);
  if (!label || *label < 0 || std::cmp_greater_equal(*label, classes) || path.empty()) {
    fail<InputError>("{}: expected a clip and a class from 0 to {}; found '{}'", line.place, classes - 1,
                     line.text);
  }
  return {.path = path, .label = *label};
}

std::string class_path_in(const Line& line) {
  std::string path = listed_path(line.text);
  take_last_number(path);
  const bool has_more_words = path.find_first_of(" \t") != std::string::npos && !has_video_extension(path);
  if (path.find('/') == std::string::npos || path.ends_with('/') || has_more_words) {
    fail<InputError>("{}: expected Class/video.avi, with or without a class number; found '{}'", line.place,
                     line.text);
  }
  return path;
}

}  // namespace reelmark::data
