#pragma once

#include <array>
#include <span>

#include "data/dataset.hpp"

namespace reelmark {

// Made from the low 64 bits of the digest of each video's id.
struct ClassFingerprint {
  Split split;
  std::size_t videos;
  std::uint64_t sum;
  // The smallest of their low halves: a sample, by which a class is known when some of its videos differ.
  std::array<std::uint32_t, 4> sample;
};

struct SplitFingerprint {
  std::string_view name;
  std::span<const ClassFingerprint> classes;
};

std::span<const SplitFingerprint> split_fingerprints();

}  // namespace reelmark
