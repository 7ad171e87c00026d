#include "tasks/few_shot/episodes.hpp"

#include <algorithm>
#include <utility>

#include "core/random.hpp"

namespace reelmark::tasks {

EpisodeSampler::EpisodeSampler(std::vector<std::vector<std::size_t>> classes, EpisodeShape shape,
                               std::uint64_t seed)
    : classes_(std::move(classes)), seed_(seed), episode_{.shape = shape} {}

const Episode& EpisodeSampler::draw(std::size_t index) {
  draw_into(index, episode_);
  return episode_;
}

void EpisodeSampler::draw_into(std::size_t index, Episode& episode) const {
  const EpisodeShape shape = episode.shape = episode_.shape;
  std::vector<std::size_t> picks(shape.ways + shape.shots + shape.queries);
  const std::span labels = std::span(picks).first(shape.ways);
  const std::span videos = std::span(picks).subspan(shape.ways);
  RandomStream random(seed_, "episodes", index);
  random.choose(classes_.size(), labels);
  episode.support.clear();
  episode.query.clear();
  for (const std::size_t label : labels) {
    const std::vector<std::size_t>& members = classes_[label];
    random.choose(members.size(), videos);
    for (std::size_t i = 0; i < videos.size(); ++i)
      (i < shape.shots ? episode.support : episode.query).push_back(members[videos[i]]);
    for (std::size_t i = 0; shape.queries == all_queries && i < members.size(); ++i) {
      if (std::ranges::find(videos, i) == videos.end()) episode.query.push_back(members[i]);
    }
  }
}

std::int32_t count_correct(const EpisodeShape& shape, std::span<const float> logits) {
  std::int32_t correct = 0;
  for (std::size_t query = 0; query < shape.ways * shape.queries; ++query) {
    const std::span<const float> row = logits.subspan(query * shape.ways, shape.ways);
    correct += std::cmp_equal(std::ranges::max_element(row) - row.begin(), query / shape.queries) ? 1 : 0;
  }
  return correct;
}

}  // namespace reelmark::tasks
