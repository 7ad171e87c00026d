#pragma once

#include <unordered_map>

#include "core/files.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::data {

// "0", "1" and so on: what classes are called until a file names them.
Names numbered_classes(std::size_t count);

// Names one class, adding numbered ones up to it.
void name_class(Names& classes, int label, std::string name);

// A classInd.txt, with lines such as "7 BaseballPitch". Their order counts, and their numbers do not.
Names read_class_index(const fs::path& file);

// What all spellings of a class share, such as "Hurling (sport)" and the folder hurling_sport.
std::string plain_class_name(std::string_view name);

class ClassNumbers {
 public:
  // `origin` says in messages where the classes are from.
  ClassNumbers(const Names& classes, std::string origin);

  std::optional<int> find(const std::string& name) const;
  // Throws InputError, at `place`, for an unknown class.
  int at(const std::string& name, const std::string& place) const;

 private:
  std::unordered_map<std::string, int> numbers_;  // By name, and by plain name.
  std::string origin_;
};

}  // namespace reelmark::data
