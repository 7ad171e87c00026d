#include <fmt/format.h>

#include <algorithm>

#include "reelmark/cluster/work_queue.hpp"
#include "reelmark/support/bytes.hpp"
#include "reelmark/support/progress.hpp"
#include "reelmark/tasks/episodes.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark {
namespace {

using Videos = std::vector<std::size_t>;

struct Played {
  std::int32_t episode;
  std::int32_t correct;
};

class FewShot final : public Task {
 public:
  FewShot(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        split_(settings.choice_or("split", "test", {"train", "val", "test", "all"})),
        shape_{.ways = static_cast<std::size_t>(settings.integer_or("ways", 5, 2, 10'000)),
               .shots = static_cast<std::size_t>(settings.integer_or("shots", 1, 1, 10'000)),
               .queries = static_cast<std::size_t>(settings.integer_or("queries", 1, 1, 10'000))},
        episodes_(settings.integer_or("episodes", 10'000, 1, 10'000'000)),
        matcher_(settings.choice_or("matcher", "prototype", {"prototype"})),
        seed_(seed) {}

  Json settings() const override {
    return {
        {"split", split_},       {"ways", shape_.ways}, {"shots", shape_.shots}, {"queries", shape_.queries},
        {"episodes", episodes_}, {"matcher", matcher_}, {"seed", seed_}};
  }

  Videos videos(const Dataset& dataset) const override {
    Videos pool = listed(dataset);
    if (pool.empty()) origin_.reject(lack_of_videos(dataset, split_));
    if (const auto problem = shortage(dataset, pool)) origin_.reject(*problem);
    return pool;
  }

  Json counts(const TaskData& data) const override { return count_videos(data, listed(*data.dataset)); }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Dataset& dataset = *data.dataset;
    const Videos pool = data.without_failed(listed(dataset));
    if (const auto problem = shortage(dataset, pool))
      throw std::runtime_error("without the bad videos, " + *problem);
    std::vector<Videos> rows(dataset.classes.size());
    for (std::size_t row = 0; row < pool.size(); ++row) rows[dataset.videos[pool[row]].label].push_back(row);
    std::erase_if(rows, [](const Videos& members) { return members.empty(); });

    const std::shared_ptr<const Matrix> features = data.features(pool);
    const std::vector<Played> own = play({rows, shape_, seed_}, PrototypeMatcher(*features), cluster.world);
    std::vector<std::int32_t> correct(episodes_);
    for (const std::string& part : cluster.world.gather(bytes_of(own))) {
      for (const Played& played : values_from<Played>(part)) correct[played.episode] = played.correct;
    }
    const auto queries = static_cast<std::int64_t>(shape_.ways * shape_.queries);
    return {.metrics = {episode_accuracy(correct, queries)},
            .outcomes = {{"kind", "episodes"}, {"queries", queries}, {"correct", correct}}};
  }

 private:
  Videos listed(const Dataset& dataset) const { return dataset.labelled(parse_split(split_)); }

  // Leaving small classes out instead would change the question without saying so.
  std::optional<std::string> shortage(const Dataset& dataset, const Videos& pool) const {
    const std::string where = fmt::format("split '{}' of {}", split_, dataset.source.string());
    const std::vector<Videos> classes = by_class(dataset, pool);
    const std::size_t present =
        std::ranges::count_if(classes, [](const Videos& members) { return !members.empty(); });
    if (present < shape_.ways)
      return fmt::format("{} has {}, too few for {} ways", where, counted(present, "class"), shape_.ways);
    for (std::size_t label = 0; label < classes.size(); ++label) {
      if (classes[label].empty() || classes[label].size() >= shape_.shots + shape_.queries) continue;
      return fmt::format("the class '{}' has {} in {}, too few for shots = {} and queries = {}",
                         dataset.classes[label], counted(classes[label].size(), "video"), where, shape_.shots,
                         shape_.queries);
    }
    return std::nullopt;
  }

  std::vector<Played> play(EpisodeSampler sampler, PrototypeMatcher matcher, const Group& group) const {
    constexpr std::size_t largest_lease = 2048;
    WorkQueue queue(group, episodes_, largest_lease);
    Progress progress("matching", "episodes", episodes_);
    std::vector<Played> played;
    while (const auto lease = queue.next_lease()) {
      for (std::size_t episode = lease->begin; episode < lease->end; ++episode) {
        played.push_back({.episode = static_cast<std::int32_t>(episode),
                          .correct = count_correct(shape_, matcher.logits(sampler.draw(episode)))});
      }
      progress.update(lease->end, matcher_);
    }
    queue.leave();
    return played;
  }

  Setting origin_;
  std::string split_;
  EpisodeShape shape_;
  std::size_t episodes_;
  std::string matcher_;
  std::uint64_t seed_;
};

}  // namespace

TaskKind few_shot_task() {
  return {.name = "few_shot",
          .keys = {"split", "ways", "shots", "queries", "episodes", "matcher"},
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<FewShot>(settings, seed);
          }};
}

}  // namespace reelmark
