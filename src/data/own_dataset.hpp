#pragma once

#include <span>

#include "data/labels.hpp"
#include "data/rows.hpp"

// What the formats of users' own data share, whether that is a list, class folders or features.
namespace reelmark::data {

struct OwnOptions {
  explicit OwnOptions(const Options& options);

  // Whether recordings may be inferred from the names of files and folders.
  bool infers_groups() const { return group_pattern == nullptr; }

  Options options;  // Owns the settings.
  LabelSpellings spellings;
  const Setting* unlabelled;
  const Setting* scored_split;
  const Setting* group_pattern;
};

// The classes of some labels, sorted with numbers by value.
class OwnLabels {
 public:
  OwnLabels(std::span<const Line> labels, const OwnOptions& given);

  int number(const std::string& label) const { return numbers_.at(label); }
  const Names& classes() const { return classes_; }

 private:
  std::unordered_map<std::string, int> numbers_;
  Names classes_;
};

// Whether the labelled videos are in more than one split.
bool has_splits(const Dataset& dataset);

// Applies `group_pattern` and `scored_split`.
Dataset with_groups_and_splits(Dataset dataset, const OwnOptions& given);

}  // namespace reelmark::data
