#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"

namespace reelmark::tasks {

constexpr std::size_t max_ways = 10'000;
// As a number of queries: all that a class has left, or any number that differs between classes.
constexpr std::size_t all_queries = 0;

struct EpisodeShape {
  std::size_t ways = 5;
  std::size_t shots = 1;
  std::size_t queries = 1;  // For each class.
};

// Rows of a feature matrix, class by class.
struct Episode {
  EpisodeShape shape;
  std::vector<std::size_t> support;  // [ways, shots]
  std::vector<std::size_t> query;    // [ways, queries]
};

// Draws distinct classes, then distinct videos of each, uniformly. Episode i depends only on i and the seed.
class EpisodeSampler {
 public:
  // Each class needs at least shots + queries rows.
  EpisodeSampler(std::vector<std::vector<std::size_t>> classes, EpisodeShape shape, std::uint64_t seed);

  // Valid until the next call.
  const Episode& draw(std::size_t index);
  void draw_into(std::size_t index, Episode& episode) const;

 private:
  std::vector<std::vector<std::size_t>> classes_;
  std::uint64_t seed_;
  Episode episode_;
};

// The cosine between a query and the mean of a class's shots.
class PrototypeMatcher {
 public:
  // `features` must outlive it.
  explicit PrototypeMatcher(const Matrix& features);

  // [queries of all classes, ways]. Valid until the next call.
  std::span<const float> logits(const Episode& episode);

 private:
  const Matrix* features_;
  std::vector<float> lengths_;
  std::vector<const float*> support_;
  std::vector<const float*> compared_;
  std::vector<float> dots_;
  std::vector<float> prototype_;
  std::vector<float> logits_;
};

// How many queries score their own class highest. Of equal scores the first wins.
std::int32_t count_correct(const EpisodeShape& shape, std::span<const float> logits);

}  // namespace reelmark::tasks
