#include "tasks/few_shot/episode_set.hpp"

#include <set>

#include "metrics/paired.hpp"

namespace reelmark::tasks {
namespace {

struct ClassTally {
  std::size_t videos = 0;
  std::set<int> recordings;
  std::size_t queries = 0;
  std::size_t correct = 0;
  std::unordered_map<int, std::size_t> mistaken_for;
  std::size_t episodes = 0;
  double episode_accuracies = 0;  // Their sum.
  double weight = 0;              // The queries, each weighted by its share of its episode.
  double weighted_correct = 0;    // The correct queries, weighted likewise.
};

class Scorer {
 public:
  Scorer(const EpisodeSet& episodes, const Answers& answers, std::size_t classes)
      : episodes_(&episodes), answers_(&answers), tallies_(classes) {
    for (std::size_t row = 0; row < episodes.labels().size(); ++row) {
      ClassTally& tally = tallies_[episodes.labels()[row]];
      ++tally.videos;
      tally.recordings.insert(episodes.groups()[row]);
    }
    episodes.visit_all([&](std::size_t index, const Episode& episode) { count(index, episode); });
    pool_variance_ = jackknife();
    pool_variance_ = std::max(pool_variance_, variance_between_groups());
  }

  Metric accuracy() const {
    Metric metric = episode_accuracy(correct_, queries_);
    metric.intervals.push_back(
        normal_interval("video_pool", metric.value, pool_variance_ + episode_variance(correct_, queries_)));
    return metric;
  }

  Json outcomes(const Names& classes) const {
    const bool even = std::ranges::min(queries_) == std::ranges::max(queries_);
    Json json = {
        {"kind", "episodes"},
        {"queries", even ? Json(queries_[0]) : Json(queries_)},
        {"correct", correct_},
        {"pool",
         {{"labels", episodes_->labels()}, {"groups", episodes_->groups()}, {"effects", billionths()}}}};
    for (std::size_t label = 0; label < tallies_.size(); ++label) {
      const ClassTally& tally = tallies_[label];
      if (tally.queries == 0) continue;
      std::vector<std::pair<int, std::size_t>> mistakes(tally.mistaken_for.begin(), tally.mistaken_for.end());
      std::ranges::sort(mistakes, {}, [](const auto& each) { return std::pair(~each.second, each.first); });
      Json confusions = Json::array();
      for (const auto& [other, count] : mistakes)
        confusions.push_back({{"class", classes[other]}, {"queries", count}});
      json["per_class"].push_back(
          {{"class", classes[label]},
           {"queries", tally.queries},
           {"correct", tally.correct},
           {"accuracy", static_cast<double>(tally.correct) / static_cast<double>(tally.queries)},
           {"confusions", confusions}});
    }
    return json;
  }

 private:
  int label_of_way(const Episode& episode, std::size_t way) const {
    return episodes_->labels()[episode.support[way * episode.shape.shots]];
  }

  int answer(std::size_t index, const Episode& episode, std::size_t query) const {
    return label_of_way(episode, (*answers_)[index * episodes_->max_queries() + query]);
  }

  double accuracy_of(std::size_t index) const {
    return static_cast<double>(correct_[index]) / queries_[index];
  }

  void count(std::size_t index, const Episode& episode) {
    const double share = 1.0 / queries_.emplace_back(episode.query.size());
    std::int32_t& correct = correct_.emplace_back();
    for (std::size_t query = 0; query < episode.query.size(); ++query) {
      const int label = episodes_->labels()[episode.query[query]];
      const int answered = answer(index, episode, query);
      ClassTally& tally = tallies_[label];
      ++tally.queries;
      tally.weight += share;
      ++(answered == label ? tally.correct : tally.mistaken_for[answered]);
      if (answered != label) continue;
      tally.weighted_correct += share;
      ++correct;
    }
    for (std::size_t way = 0; way < episode.shape.ways; ++way) {
      ClassTally& tally = tallies_[label_of_way(episode, way)];
      ++tally.episodes;
      tally.episode_accuracies += accuracy_of(index);
    }
  }

  // A jackknife over each class's videos. Leaving one out drops its queries, and the episodes that it
  // supports. Each episode's own square is taken off, since it is only the noise of having drawn so few.
  double jackknife() {
    effects_.fill(std::vector<double>(episodes_->videos().size()));
    std::vector<double> squares(tallies_.size());
    episodes_->visit_all([&](std::size_t index, const Episode& episode) {
      const auto shots = static_cast<double>(episode.shape.shots);
      for (std::size_t way = 0, query = 0; way < episode.shape.ways; ++way) {
        const int label = label_of_way(episode, way);
        const ClassTally& tally = tallies_[label];
        const auto videos = static_cast<double>(tally.videos);
        if (videos == shots) continue;  // A recorded class that is never queried.
        double sum = 0;
        const auto add = [&](std::size_t row, double effect) {
          effects_[index % 2][row] += effect;
          squares[label] -= effect * effect;
          sum += effect;
        };
        const double draws =
            episode.shape.by_recording ? static_cast<double>(tally.recordings.size()) : videos;
        const double scale = draws / (draws - shots);
        const double as_support =
            scale * (accuracy_of(index) - tally.episode_accuracies / static_cast<double>(tally.episodes));
        for (const std::size_t row :
             std::span(episode.support).subspan(way * episode.shape.shots, episode.shape.shots))
          add(row, as_support);
        for (; query < episode.query.size() && episodes_->labels()[episode.query[query]] == label; ++query) {
          const double residual =
              (answer(index, episode, query) == label ? 1 : 0) - tally.weighted_correct / tally.weight;
          add(episode.query[query], scale * draws / (draws - 1) * residual / queries_[index]);
        }
        squares[label] += sum * sum / videos;
      }
    });
    for (std::size_t row = 0; row < effects_[0].size(); ++row)
      squares[episodes_->labels()[row]] += std::pow(effects_[0][row] + effects_[1][row], 2);
    double variance = 0;
    for (std::size_t label = 0; label < tallies_.size(); ++label) {
      const auto videos = static_cast<double>(tallies_[label].videos);
      if (videos > 0) variance += squares[label] * (videos - 1) / videos;
    }
    const auto count = static_cast<double>(episodes_->size());
    return std::max(0.0, variance) / (count * count);
  }

  // Clips of one recording are drawn together, so they count as one draw.
  double variance_between_groups() const {
    const std::vector<int>& groups = episodes_->groups();
    if (std::cmp_equal(std::ranges::max(groups) + 1, groups.size())) return 0;
    const double scale = 2 / static_cast<double>(episodes_->size());  // Each half has half of the episodes.
    return pool_variance(effects_, episodes_->labels(), groups).variance * scale * scale;
  }

  Json billionths() const {
    Json halves;
    for (const std::vector<double>& half : effects_) {
      Json& effects = halves.emplace_back(Json::array());
      for (const double effect : half)
        effects.push_back(std::llround(2e9 * effect / static_cast<double>(episodes_->size())));
    }
    return halves;
  }

  const EpisodeSet* episodes_;
  const Answers* answers_;
  std::vector<ClassTally> tallies_;
  std::vector<std::int32_t> correct_;  // For each episode.
  std::vector<std::int32_t> queries_;  // For each episode.
  VideoEffects effects_;               // Summed over the episodes.
  double pool_variance_ = 0;
};

}  // namespace

Scores score_episodes(const EpisodeSet& episodes, const Answers& answers, const Names& classes) {
  const Scorer scorer(episodes, answers, classes.size());
  return {.metrics = {scorer.accuracy()}, .outcomes = scorer.outcomes(classes)};
}

Json shares_by_video(const EpisodeSet& episodes, const Answers& answers, const Dataset& dataset) {
  const std::vector<int>& labels = episodes.labels();
  std::vector<double> right(labels.size());
  std::vector<double> asked(labels.size());
  episodes.visit_all([&](std::size_t index, const Episode& episode) {
    for (std::size_t query = 0; query < episode.query.size(); ++query) {
      const std::size_t row = episode.query[query];
      const std::size_t way = answers[index * episodes.max_queries() + query];
      ++asked[row];
      right[row] += labels[episode.support[way * episode.shape.shots]] == labels[row] ? 1 : 0;
    }
  });
  Json json = {{"kind", "shares"}, {"classes", dataset.classes}};
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (asked[row] == 0) continue;
    json["ids"].push_back(dataset.videos[episodes.videos()[row]].id);
    json["labels"].push_back(labels[row]);
    json["shares"].push_back(right[row] / asked[row]);
  }
  return json;
}

}  // namespace reelmark::tasks
