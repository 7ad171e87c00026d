#include "data/class_names.hpp"

#include <algorithm>
#include <utility>

#include "data/labels.hpp"
#include "data/rows.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {

Names numbered_classes(std::size_t count) {
  Names classes;
  while (classes.size() < count) classes.push_back(std::to_string(classes.size()));
  return classes;
}

void name_class(Names& classes, int label, std::string name) {
  while (std::cmp_less_equal(classes.size(), label)) classes.push_back(std::to_string(classes.size()));
  classes[label] = std::move(name);
}

Names read_class_index(const fs::path& file) {
  Names classes;
  for (const auto& [place, text] : placed_lines(file)) {
    const std::size_t gap = text.find_first_of(" \t,;");
    const std::string name = gap == std::string::npos ? "" : trimmed(text.substr(gap + 1));
    if (name.empty() || !parse_number<int>(text.substr(0, gap))) {
      fail<InputError>("{}: expected a number and a class, such as '7 BaseballPitch'", place);
    }
    if (std::ranges::count(classes, name) > 0) fail<InputError>("{}: '{}' is listed twice", place, name);
    classes.push_back(name);
  }
  return classes;
}

std::string plain_class_name(std::string_view name) {
  std::string plain = caseless(name);
  std::erase_if(plain, [](char letter) { return letter == '(' || letter == ')' || letter == '\''; });
  std::ranges::replace(plain, ' ', '_');
  return plain;
}

ClassNumbers::ClassNumbers(const Names& classes, std::string origin) : origin_(std::move(origin)) {
  for (int label = 0; const std::string& name : classes) {
    numbers_[name] = label;
    numbers_.emplace(plain_class_name(name), label++);
  }
}

std::optional<int> ClassNumbers::find(const std::string& name) const {
  auto found = numbers_.find(name);
  if (found == numbers_.end()) found = numbers_.find(plain_class_name(name));
  if (found == numbers_.end()) return std::nullopt;
  return found->second;
}

int ClassNumbers::at(const std::string& name, const std::string& place) const {
  const std::optional<int> label = find(name);
  if (!label) fail<InputError>("{}: the class '{}' is not in {}", place, name, origin_);
  return *label;
}

}  // namespace reelmark::data
