#include "probe_trainer.hpp"

#include <algorithm>

#include "reelmark/support/bytes.hpp"
#include "reelmark/tasks/subsets.hpp"

namespace reelmark {
namespace {

constexpr std::size_t fold_count = 5;
constexpr std::size_t enough_for_validation = 2000;  // Further folds are used until this many are held out.

}  // namespace

ProbeTrainer::ProbeTrainer(const TaskData& data, const Videos& videos, Schedule schedule, Cluster cluster)
    : dataset_(data.dataset),
      schedule_(schedule),
      cluster_(std::move(cluster)),
      sum_(best_sum(cluster_.world, cluster_.placement)) {
  const Group& group = cluster_.world;
  Videos own;
  for (std::size_t i = group.rank(); i < videos.size(); i += group.size()) {
    rows_[videos[i]] = own.size();
    own.push_back(videos[i]);
  }
  features_ = data.features(own);
  width_ = std::stoul(group.broadcast(std::to_string(features_->columns)));  // A rank may have no rows.
}

Schedule ProbeTrainer::schedule_for(std::size_t videos) const {
  if (schedule_.epochs > 0) return schedule_;
  // The more videos for each feature, the weaker the best penalty, and the further away its optimum.
  const std::size_t steps = std::clamp<std::size_t>(4 * videos / width_, 120, 1200);
  const std::size_t batches = (videos + schedule_.batch_size - 1) / schedule_.batch_size;
  Schedule schedule = schedule_;
  schedule.epochs = std::max<std::size_t>(10, (steps + batches - 1) / batches);
  return schedule;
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

std::vector<std::vector<Verdict>> ProbeTrainer::fit(const HeadGrid& grid, const Videos& train,
                                                    const Examples& held_out) const {
  return train_linear_heads(share_of(train), held_out, static_cast<int>(dataset_->classes.size()), grid,
                            schedule_for(train.size()), *sum_, cluster_);
}

HeadSettings ProbeTrainer::search(const HeadGrid& grid, const Videos& train, const Videos& val) const {
  if (grid.size() == 1) return grid.at(0);
  std::vector<double> hits(grid.size());
  std::vector<double> places(grid.size());
  std::size_t validated = 0;
  for (const Videos& held_out :
       val.empty() ? stratified_folds(*dataset_, train, std::min(fold_count, train.size()), schedule_.seed)
                   : std::vector<Videos>{val}) {
    if (validated >= enough_for_validation) break;
    validated += held_out.size();
    Videos rest;
    std::ranges::set_difference(train, held_out, std::back_inserter(rest));
    const std::vector<std::vector<Verdict>> verdicts = fit(grid, rest, share_of(held_out));
    for (std::size_t head = 0; head < verdicts.size(); ++head) {
      for (const Verdict& verdict : verdicts[head]) {
        hits[head] += verdict.place == 0 ? 1 : 0;
        places[head] += verdict.place;
      }
    }
  }
  cluster_.world.sum(hits);
  cluster_.world.sum(places);
  std::size_t winner = 0;
  for (std::size_t head = 1; head < hits.size(); ++head) {
    if (std::pair(hits[head], -places[head]) > std::pair(hits[winner], -places[winner])) winner = head;
  }
  return grid.at(winner);
}

std::vector<Verdict> ProbeTrainer::judge(const HeadSettings& head, const Videos& train,
                                         const Videos& test) const {
  const Examples own = share_of(test);
  const std::vector<Verdict> own_verdicts =
      fit({{head.standardise}, {head.learning_rate}, {head.weight_decay}}, train, own)[0];
  const std::vector<std::string> positions = cluster_.world.gather(bytes_of(own.positions));
  const std::vector<std::string> verdicts = cluster_.world.gather(bytes_of(own_verdicts));
  std::vector<Verdict> all(test.size());
  for (std::size_t rank = 0; rank < positions.size(); ++rank) {
    const std::vector<Verdict> of_rank = values_from<Verdict>(verdicts[rank]);
    auto verdict = of_rank.begin();
    for (const std::size_t position : values_from<std::size_t>(positions[rank])) all[position] = *verdict++;
  }
  return all;
}

}  // namespace reelmark
