#pragma once

#include <array>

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

}  // namespace reelmark::data
