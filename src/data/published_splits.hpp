#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

struct SplitMatch {
  std::string name;
  bool exact = false;  // Each of train, val and test that the dataset has is the published one.
  std::string note;    // How it differs from the published split. Empty for a complete, exact list.
};

// Works on a dataset of any format, from its ids, class grouping and splits. Empty if it resembles no
// published split.
std::optional<SplitMatch> match_published_split(const Dataset& dataset);

const Names& published_split_names();

// What the training split of one published split is known to share with the test split of another, as a
// sentence. Empty if nothing.
std::optional<std::string> published_overlap(std::string_view trained_on, std::string_view tested_on);

// Names what two sets of the dataset's videos share, as in "1 class ('run') and 2 videos ('a', 'b')".
// Empty if nothing.
std::optional<std::string> find_overlap(const Dataset& dataset, std::span<const std::size_t> trained,
                                        std::span<const std::size_t> tested);

}  // namespace reelmark::data
