#pragma once

#include <map>
#include <set>

#include "reelmark/data/dataset.hpp"

namespace reelmark::tasks {

// The names of a classifier's outputs, from a file with one on each line, or from a JSON list, or from a JSON
// object of names and numbers. Throws InputError.
Names read_class_names(const std::filesystem::path& file);

struct ClassMatch {
  std::map<int, int> outputs;  // For each of the dataset's labels that has a match, the classifier's output.
  Names unmatched;
  bool by_number = false;
};

// Matches `labels`, which are numbers of the dataset's classes, to a classifier with `count` outputs.
// `names` are the outputs', and may be empty.
ClassMatch match_classes(const Dataset& dataset, const std::set<int>& labels, const Names& names,
                         std::int64_t count);

}  // namespace reelmark::tasks
