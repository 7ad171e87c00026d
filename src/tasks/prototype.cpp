#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reelmark/tasks/episodes.hpp"

namespace reelmark {
namespace {

// A fixed number of partial sums, so that it vectorises and yet rounds the same on every machine.
float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, 32> sums{};
  const std::size_t whole = a.size() - a.size() % sums.size();
  for (std::size_t i = 0; i < whole; i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (std::size_t i = whole; i < a.size(); ++i) sums[i - whole] += a[i] * b[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

float norm(std::span<const float> values) { return std::max(std::sqrt(dot(values, values)), 1e-12F); }

}  // namespace

PrototypeMatcher::PrototypeMatcher(Matrix features)
    : features_(std::move(features)), prototype_(features_.columns) {
  for (std::size_t row = 0; row < features_.rows; ++row) norms_.push_back(norm(features_.row(row)));
}

std::span<const float> PrototypeMatcher::logits(const Episode& episode) {
  const auto [ways, shots, queries] = episode.shape;
  logits_.resize(episode.query.size() * ways);
  for (std::size_t way = 0; way < ways; ++way) {
    // The sum stands for the mean, since a cosine ignores scale.
    std::ranges::fill(prototype_, 0);
    for (const std::size_t row : std::span(episode.support).subspan(way * shots, shots)) {
      std::ranges::transform(prototype_, features_.row(row), prototype_.begin(), std::plus{});
    }
    const float length = norm(prototype_);
    for (std::size_t query = 0; query < episode.query.size(); ++query) {
      const std::size_t row = episode.query[query];
      logits_[query * ways + way] = dot(features_.row(row), prototype_) / (norms_[row] * length);
    }
  }
  return logits_;
}

}  // namespace reelmark
