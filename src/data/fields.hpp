#pragma once

#include "data/rows.hpp"
#include "reelmark/data/dataset.hpp"

// The values in a list's rows. A bad one is an InputError at `place`.
namespace reelmark::data {

// Returns the text. Throws if it is empty or is a spreadsheet's "#NAME?".
std::string name_in(std::string text, std::string_view field, const std::string& place);

// A whole number below `limit`.
int number_in(const std::string& text, std::size_t limit, std::string_view field, const std::string& place);

double seconds_in(const std::string& text, std::string_view field, const std::string& place);

Split split_in(const std::string& text, std::string_view field, const std::string& place);
Split split_in(const JsonView& value);

// Takes the last word off `text`, if it is a whole number and other words precede it.
std::optional<int> take_last_number(std::string& text);

struct LabelledClip {
  std::string path;
  int label = 0;
};

// Parses a line such as "clip 12".
LabelledClip labelled_clip_in(const Line& line, std::size_t classes);

// Parses a line such as "Class/video.avi", with or without a number after it.
std::string class_path_in(const Line& line);

}  // namespace reelmark::data
