#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "reelmark/data/dataset.hpp"

// What the files in jobs/splits say about published splits.
namespace reelmark::data {

// One class of a few-shot split. A video's hash is the low 64 bits of the digest of its id.
struct ClassFingerprint {
  Split split = Split::test;
  std::size_t videos = 0;
  std::uint64_t sum = 0;  // Of the hashes.
  // The smallest low halves of the hashes. They identify the class even if some of its videos differ.
  std::array<std::uint32_t, 4> sample{};
};

struct SplitFingerprint {
  std::string name;
  std::vector<ClassFingerprint> classes;
};

// Reads a file that tools/make_fingerprints.py wrote. Throws InputError.
std::vector<SplitFingerprint> read_fingerprints(const std::filesystem::path& file);
const std::vector<SplitFingerprint>& split_fingerprints();

// The sizes and overlaps in published.toml.
const Setting& published_facts();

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
