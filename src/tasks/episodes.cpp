#include "reelmark/tasks/episodes.hpp"

#include <algorithm>
#include <utility>

#include "reelmark/support/random.hpp"

namespace reelmark {

EpisodeSampler::EpisodeSampler(std::vector<std::vector<std::size_t>> classes, EpisodeShape shape,
                               std::uint64_t seed)
    : classes_(std::move(classes)),
      seed_(seed),
      episode_{.shape = shape},
      picked_classes_(shape.ways),
      picked_videos_(shape.shots + shape.queries) {}

const Episode& EpisodeSampler::draw(std::size_t index) {
  RandomStream random(seed_, "episodes", index);
  random.choose(classes_.size(), picked_classes_);
  episode_.support.clear();
  episode_.query.clear();
  for (const std::size_t label : picked_classes_) {
    const std::vector<std::size_t>& members = classes_[label];
    random.choose(members.size(), picked_videos_);
    for (std::size_t i = 0; i < picked_videos_.size(); ++i) {
      (i < episode_.shape.shots ? episode_.support : episode_.query).push_back(members[picked_videos_[i]]);
    }
  }
  return episode_;
}

std::int32_t count_correct(const EpisodeShape& shape, std::span<const float> logits) {
  std::int32_t correct = 0;
  for (std::size_t query = 0; query < shape.ways * shape.queries; ++query) {
    const std::span<const float> row = logits.subspan(query * shape.ways, shape.ways);
    correct += std::cmp_equal(std::ranges::max_element(row) - row.begin(), query / shape.queries) ? 1 : 0;
  }
  return correct;
}

}  // namespace reelmark
