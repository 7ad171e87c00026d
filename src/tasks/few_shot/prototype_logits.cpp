#include <algorithm>
#include <cmath>

#include "core/kernels/kernels.hpp"
#include "tasks/few_shot/episodes.hpp"

namespace reelmark::tasks {
namespace {

float length_of(float squared) { return std::max(std::sqrt(squared), 1e-12F); }

}  // namespace

PrototypeMatcher::PrototypeMatcher(const Matrix& features)
    : features_(&features), lengths_(features.rows), prototype_(features.columns) {
  for (std::size_t index = 0; index < features.rows; ++index) {
    const float* row = features.row(index).data();
    kernels::best().dot_rows(row, &row, 1, std::ssize(prototype_), &lengths_[index]);
    lengths_[index] = length_of(lengths_[index]);
  }
}

std::span<const float> PrototypeMatcher::logits(const Episode& episode) {
  const kernels::Table& kernel = kernels::best();
  const std::size_t ways = episode.shape.ways;
  const std::size_t shots = episode.shape.shots;
  const std::size_t queries = episode.query.size();
  logits_.resize(queries * ways);
  dots_.resize(queries + 1);
  support_.clear();
  for (const std::size_t row : episode.support) support_.push_back(features_->row(row).data());
  compared_.clear();
  for (const std::size_t row : episode.query) compared_.push_back(features_->row(row).data());
  if (shots > 1) compared_.push_back(prototype_.data());  // Which gives its length in the same pass.

  for (std::size_t way = 0; way < ways; ++way) {
    // The sum stands for the mean, since a cosine ignores scale.
    if (shots > 1) {
      kernel.sum_rows(&support_[way * shots], static_cast<kernels::Index>(shots), std::ssize(prototype_),
                      prototype_.data());
    }
    kernel.dot_rows(shots > 1 ? prototype_.data() : support_[way], compared_.data(), std::ssize(compared_),
                    std::ssize(prototype_), dots_.data());
    const float length = shots > 1 ? length_of(dots_[queries]) : lengths_[episode.support[way]];
    for (std::size_t query = 0; query < queries; ++query)
      logits_[query * ways + way] = dots_[query] / (lengths_[episode.query[query]] * length);
  }
  return logits_;
}

}  // namespace reelmark::tasks
