#include "tasks/classification/probe_trainer.hpp"

#include <algorithm>

#include "core/bytes.hpp"
#include "core/indices.hpp"
#include "dist/messages.hpp"
#include "tasks/classification/subsets.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t fold_count = 5;
constexpr std::size_t enough_for_validation = 2000;  // Further folds are used until this many are held out.

// With this many training videos, a short run of the whole grid picks the heads that are trained in full.
constexpr std::size_t enough_for_screening = 50'000;
constexpr std::size_t screening_examples = 100'000;
constexpr std::size_t min_screening_steps = 80;
constexpr std::size_t finalist_count = 3;

// How some heads have done on held-out videos.
class Standings {
 public:
  void add(std::span<const LinearHead> heads, const Examples& held_out, const Placement& placement) {
    hits_.resize(heads.size());
    places_.resize(heads.size());
    for (std::size_t head = 0; head < heads.size(); ++head) {
      for (const Prediction& prediction : predict_with(heads[head], held_out, placement)) {
        hits_[head] += prediction.place == 0 ? 1 : 0;
        places_[head] += prediction.place;
      }
    }
  }

  // Collective. The heads' numbers, best first.
  std::vector<std::size_t> ranking(const Group& group) const {
    std::vector<double> hits = hits_;
    std::vector<double> places = places_;
    group.sum(hits);
    group.sum(places);
    std::vector<std::size_t> order = indices_below(hits.size());
    std::ranges::sort(order, {},
                      [&](std::size_t head) { return std::tuple(-hits[head], places[head], head); });
    return order;
  }

 private:
  std::vector<double> hits_;
  std::vector<double> places_;
};

}  // namespace

ProbeTrainer::ProbeTrainer(const Graph& graph, const Videos& videos, ProbeSchedule schedule, Cluster cluster)
    : dataset_(&graph.dataset()),
      schedule_(schedule),
      cluster_(std::move(cluster)),
      sum_(best_sum(cluster_.world, cluster_.placement)) {
  const Group& group = cluster_.world;
  Videos own;
  for (std::size_t i = group.rank(); i < videos.size(); i += group.size()) {
    rows_[videos[i]] = own.size();
    own.push_back(videos[i]);
  }
  features_ = graph.features(own);
  width_ = broadcast(group, features_->columns);  // A rank may have no rows.
}

std::size_t ProbeTrainer::epochs_for(std::size_t videos) const {
  if (schedule_.epochs > 0) return schedule_.epochs;
  // The more videos for each feature, the weaker the best penalty, and the further away its optimum.
  const std::size_t steps = std::clamp<std::size_t>(4 * videos / width_, 120, 1200);
  const std::size_t batches = batches_in_epoch(videos, schedule_.batch_size);
  return std::max<std::size_t>(videos < enough_for_screening ? 10 : 4, (steps + batches - 1) / batches);
}

Schedule ProbeTrainer::schedule_for(std::size_t videos) const {
  return {.steps = epochs_for(videos) * batches_in_epoch(videos, schedule_.batch_size),
          .batch_size = schedule_.batch_size,
          .seed = schedule_.seed,
          .allows_tf32 = schedule_.allows_tf32};
}

Examples ProbeTrainer::share_of(const Videos& videos) const {
  Examples examples{.total = videos.size()};
  for (std::size_t position = 0; position < videos.size(); ++position) {
    if (rows_.contains(videos[position])) examples.positions.push_back(position);
  }
  examples.features = Matrix(examples.positions.size(), width_);
  for (const std::size_t position : examples.positions) {
    std::ranges::copy(features_->row(rows_.at(videos[position])),
                      examples.features.row(examples.labels.size()).begin());
    examples.labels.push_back(dataset_->videos[videos[position]].label);
  }
  return examples;
}

HeadTrainer ProbeTrainer::trainer_on(const Videos& train) const {
  return {share_of(train), static_cast<int>(dataset_->classes.size()), *sum_, cluster_};
}

std::vector<HeadSettings> ProbeTrainer::finalists(HeadTrainer& trainer, std::span<const HeadSettings> heads,
                                                  const Examples& held_out) const {
  const Schedule brief{.steps = std::max(min_screening_steps, screening_examples / schedule_.batch_size),
                       .batch_size = schedule_.batch_size,
                       .seed = schedule_.seed,
                       .allows_tf32 = schedule_.allows_tf32};
  Standings standings;
  standings.add(trainer.fit(heads, brief), held_out, cluster_.placement);
  std::vector<std::size_t> best = standings.ranking(cluster_.world);
  best.resize(finalist_count);
  std::ranges::sort(best);
  std::vector<HeadSettings> kept;
  for (const std::size_t head : best) kept.push_back(heads[head]);
  return kept;
}

LinearHead ProbeTrainer::search(const HeadGrid& grid, const Videos& train, const Videos& val) const {
  std::vector<HeadSettings> heads = grid.points();
  if (heads.size() > 1) {
    const bool screens = schedule_.epochs == 0 && train.size() >= enough_for_screening;
    Standings standings;
    std::vector<LinearHead> fitted;
    std::size_t validated = 0;
    for (const Videos& fold :
         val.empty() ? stratified_folds(*dataset_, train, std::min(fold_count, train.size()), schedule_.seed)
                     : std::vector<Videos>{val}) {
      if (validated >= enough_for_validation) break;
      Videos rest;
      std::ranges::set_difference(train, fold, std::back_inserter(rest));
      HeadTrainer trainer = trainer_on(rest);
      const Examples held_out = share_of(fold);
      if (screens && heads.size() > finalist_count) heads = finalists(trainer, heads, held_out);
      fitted = trainer.fit(heads, schedule_for(rest.size()));
      standings.add(fitted, held_out, cluster_.placement);
      validated += fold.size();
    }
    const std::size_t winner = standings.ranking(cluster_.world)[0];
    if (!val.empty()) return fitted[winner];
    heads = {heads[winner]};
  }
  return trainer_on(train).fit(heads, schedule_for(train.size()))[0];
}

std::vector<Prediction> ProbeTrainer::predict(const LinearHead& head, const Videos& test) const {
  const Examples own = share_of(test);
  std::vector<Prediction> all(test.size());
  for (const auto& [positions, predictions] :
       gather(cluster_.world, std::pair(own.positions, predict_with(head, own, cluster_.placement)))) {
    for (std::size_t i = 0; i < positions.size(); ++i) all[positions[i]] = predictions[i];
  }
  return all;
}

}  // namespace reelmark::tasks
