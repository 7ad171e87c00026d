#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "reelmark/support/bytes.hpp"
#include "reelmark/tasks/subsets.hpp"
#include "reelmark/tasks/task.hpp"
#include "reelmark/training/linear_heads.hpp"

namespace reelmark {
namespace {

using Videos = std::vector<std::size_t>;
using Verdicts = std::vector<std::vector<Verdict>>;

constexpr std::size_t fold_count = 5;
constexpr std::size_t enough_for_validation = 2000;  // Further folds are used until this many are held out.

const Names searchable = {"standardise", "learning_rate", "weight_decay"};

// A key fixes its value; under `search` it lists candidates.
template <class Value, class Read>
std::vector<Value> candidates(const Setting& settings, const std::string& key, std::vector<Value> usual,
                              Read read) {
  const Setting* fixed = settings.find(key);
  const Setting* searched = settings.find("search") != nullptr ? settings.at("search").find(key) : nullptr;
  if (fixed != nullptr && searched != nullptr) searched->reject(key + " is also given outside search");
  if (fixed == nullptr && searched == nullptr) return usual;
  std::vector<Value> values;
  for (const Setting& item : (fixed != nullptr ? fixed : searched)->items()) values.push_back(read(item));
  return values;
}

HeadGrid read_grid(const Setting& settings) {
  if (const Setting* search = settings.find("search")) search->allow_keys(searchable);
  HeadGrid grid{
      .standardise = candidates<bool>(settings, "standardise", {true, false}, std::mem_fn(&Setting::flag)),
      .learning_rate = candidates<double>(settings, "learning_rate", {1},
                                          [](const Setting& rate) { return rate.number(1e-9, 100); }),
      .weight_decay = candidates<double>(settings, "weight_decay",
                                         {10, 1, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6},
                                         [](const Setting& decay) { return decay.number(0, 1e6); })};
  if (grid.size() > 1000)
    settings.reject(fmt::format("the search has {} points; the limit is 1000", grid.size()));
  return grid;
}

// This rank's share of a dataset's videos, read once for all the fits.
class Shares {
 public:
  Shares(const TaskData& data, const Group& group, const Videos& videos) : dataset_(data.dataset) {
    Videos own;
    for (std::size_t i = group.rank(); i < videos.size(); i += group.size()) {
      rows_[videos[i]] = own.size();
      own.push_back(videos[i]);
    }
    features_ = data.features(own);
    features_.columns =
        std::stoul(group.broadcast(std::to_string(features_.columns)));  // A rank may have no rows.
  }

  Examples of(const Videos& videos) const {
    Examples examples{.total = videos.size()};
    for (std::size_t position = 0; position < videos.size(); ++position) {
      if (rows_.contains(videos[position])) examples.positions.push_back(position);
    }
    examples.features = Matrix(examples.positions.size(), features_.columns);
    for (const std::size_t position : examples.positions) {
      std::ranges::copy(features_.row(rows_.at(videos[position])),
                        examples.features.row(examples.labels.size()).begin());
      examples.labels.push_back(dataset_->videos[videos[position]].label);
    }
    return examples;
  }

 private:
  const Dataset* dataset_;
  std::unordered_map<std::size_t, std::size_t> rows_;
  Matrix features_;
};

class LinearProbe final : public Task {
 public:
  LinearProbe(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        grid_(read_grid(settings)),
        epochs_(settings.integer_or("epochs", 0, 1, 100'000)),
        batch_size_(settings.integer_or("batch_size", 1024, 1)),
        seed_(seed) {
    const Setting* samples = settings.find("train_samples");
    if (samples != nullptr && samples->value != "all") train_samples_ = samples->integer(1);
  }

  Json settings() const override {
    Json json = {{"train_samples", train_samples_ > 0 ? Json(train_samples_) : Json("all")},
                 {"epochs", epochs_ > 0 ? Json(epochs_) : Json("auto")},
                 {"batch_size", batch_size_},
                 {"seed", seed_}};
    const Json axes = {{"standardise", grid_.standardise},
                       {"learning_rate", grid_.learning_rate},
                       {"weight_decay", grid_.weight_decay}};
    for (const auto& [key, values] : axes.items()) {
      (values.size() == 1 ? json[key] : json["search"][key]) = values.size() == 1 ? values[0] : values;
    }
    return json;
  }

  Videos videos(const Dataset& dataset) const override {
    for (const Split split : {Split::train, Split::test}) {
      if (dataset.labelled(split).empty()) origin_.reject(lack_of_videos(dataset, name_of(split)));
    }
    Videos needed = training_videos(dataset);
    require_trained_classes(dataset, needed);
    std::ranges::copy(validation_videos(dataset), std::back_inserter(needed));
    std::ranges::copy(dataset.labelled(Split::test), std::back_inserter(needed));
    return needed;
  }

  Json counts(const TaskData& data) const override {
    const Json train = count_videos(data, training_videos(*data.dataset));
    const Json val = count_videos(data, validation_videos(*data.dataset));
    Json counts = count_videos(data, data.dataset->labelled(Split::test));
    counts.update({{"train", train["scored"]},
                   {"val", val["scored"]},
                   {"train_failed", train["failed"].get<std::size_t>() + val["failed"].get<std::size_t>()}});
    return counts;
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Dataset& dataset = *data.dataset;
    const Videos train = data.without_failed(training_videos(dataset));
    const Videos val = data.without_failed(validation_videos(dataset));
    const Videos test = data.without_failed(dataset.labelled(Split::test));
    if (train.size() < 2 || test.empty())
      throw std::runtime_error("too few videos are left to train and test on");
    Videos all = train;
    all.insert(all.end(), val.begin(), val.end());
    all.insert(all.end(), test.begin(), test.end());
    const Shares shares(data, cluster.world, all);

    const std::unique_ptr<TensorSum> sum = best_sum(cluster.world, cluster.placement);
    const Fit fit = [&](const Videos& from, const Videos& held_out, const HeadGrid& grid) {
      return train_linear_heads(shares.of(from), shares.of(held_out),
                                static_cast<int>(dataset.classes.size()), grid, schedule_for(from.size()),
                                *sum, cluster);
    };
    Scores scores;
    const HeadSettings best =
        grid_.size() == 1 ? grid_.at(0) : search(dataset, train, val, fit, cluster.world, scores.chosen);
    const Verdicts own = fit(train, test, {{best.standardise}, {best.learning_rate}, {best.weight_decay}});
    scores.chosen["epochs"] = schedule_for(train.size()).epochs;
    score(dataset, test, shares.of(test).positions, own[0], cluster.world, scores);
    return scores;
  }

 private:
  using Fit = std::function<Verdicts(const Videos& from, const Videos& held_out, const HeadGrid&)>;

  // Drawn from the list, so that a bad video does not change which others are picked.
  Videos training_videos(const Dataset& dataset) const {
    Videos train = dataset.labelled(Split::train);
    if (train_samples_ == 0) return train;
    if (train_samples_ > train.size()) {
      origin_.at("train_samples")
          .reject(fmt::format("{} has only {}", dataset.source.string(),
                              counted(train.size(), "training video")));
    }
    return balanced_subset(dataset, train, train_samples_, seed_);
  }

  Videos validation_videos(const Dataset& dataset) const {
    return grid_.size() > 1 ? dataset.labelled(Split::val) : Videos{};
  }

  void require_trained_classes(const Dataset& dataset, const Videos& train) const {
    const auto trained = by_class(dataset, train);
    const auto tested = by_class(dataset, dataset.labelled(Split::test));
    Names untrained;
    std::size_t shared = 0;
    for (std::size_t label = 0; label < trained.size(); ++label) {
      if (tested[label].empty()) continue;
      if (trained[label].empty()) untrained.push_back(dataset.classes[label]);
      shared += trained[label].empty() ? 0 : 1;
    }
    const std::string source = dataset.source.string();
    if (std::ranges::count_if(trained, [](const Videos& members) { return !members.empty(); }) < 2) {
      origin_.reject(fmt::format("the training videos of {} are all of one class", source));
    }
    if (shared == 0) origin_.reject(fmt::format("no test class of {} has a training video", source));
    if (!untrained.empty()) {
      spdlog::warn("{}: {} of {}, such as '{}', will be scored without a training video", origin_.key,
                   counted(untrained.size(), "test class"), source, untrained[0]);
    }
  }

  Schedule schedule_for(std::size_t videos) const {
    constexpr std::size_t least_steps = 120;
    constexpr std::size_t least_epochs = 10;
    const std::size_t batches = (videos + batch_size_ - 1) / batch_size_;
    const std::size_t usual = std::max(least_epochs, (least_steps + batches - 1) / batches);
    return {.epochs = epochs_ > 0 ? epochs_ : usual, .batch_size = batch_size_, .seed = seed_};
  }

  // The head with the most validation hits; then the best places for the true class; then the first.
  HeadSettings search(const Dataset& dataset, const Videos& train, const Videos& val, const Fit& fit,
                      const Group& group, Json& chosen) const {
    std::vector<double> hits(grid_.size());
    std::vector<double> places(grid_.size());
    std::size_t validated = 0;
    const auto validate = [&](const Videos& from, const Videos& held_out) {
      const Verdicts verdicts = fit(from, held_out, grid_);
      for (std::size_t head = 0; head < verdicts.size(); ++head) {
        for (const Verdict& verdict : verdicts[head]) {
          hits[head] += verdict.place == 0 ? 1 : 0;
          places[head] += verdict.place;
        }
      }
      validated += held_out.size();
    };
    if (!val.empty()) {
      validate(train, val);
    } else {
      for (const Videos& fold : stratified_folds(dataset, train, std::min(fold_count, train.size()), seed_)) {
        Videos rest;
        std::ranges::set_difference(train, fold, std::back_inserter(rest));
        if (validated < enough_for_validation) validate(rest, fold);
      }
    }
    group.sum(hits);
    group.sum(places);
    std::size_t winner = 0;
    for (std::size_t head = 1; head < hits.size(); ++head) {
      if (std::pair(hits[head], -places[head]) > std::pair(hits[winner], -places[winner])) winner = head;
    }
    const HeadSettings best = grid_.at(winner);
    chosen = {{"standardise", best.standardise},
              {"learning_rate", best.learning_rate},
              {"weight_decay", best.weight_decay}};
    return best;
  }

  static void score(const Dataset& dataset, const Videos& test, const Videos& own_positions,
                    const std::vector<Verdict>& own_verdicts, const Group& group, Scores& scores) {
    const std::vector<std::string> positions = group.gather(bytes_of(own_positions));
    const std::vector<std::string> verdicts = group.gather(bytes_of(own_verdicts));
    if (!group.is_root()) return;
    std::vector<int> predictions(test.size());
    std::vector<int> places(test.size());
    for (std::size_t rank = 0; rank < positions.size(); ++rank) {
      const std::vector<Verdict> of_rank = values_from<Verdict>(verdicts[rank]);
      auto verdict = of_rank.begin();
      for (const std::size_t position : values_from<std::size_t>(positions[rank])) {
        predictions[position] = verdict->predicted;
        places[position] = verdict++->place;
      }
    }
    Names ids;
    std::vector<int> labels;
    for (const std::size_t video : test) {
      ids.push_back(dataset.videos[video].id);
      labels.push_back(dataset.videos[video].label);
    }
    scores.metrics = classification_metrics(labels, places);
    scores.outcomes = {{"kind", "videos"}, {"classes", dataset.classes}, {"ids", ids},
                       {"labels", labels}, {"predictions", predictions}, {"places", places}};
  }

  Setting origin_;
  HeadGrid grid_;
  std::size_t epochs_;  // 0 leaves it to schedule_for().
  std::size_t batch_size_;
  std::uint64_t seed_;
  std::size_t train_samples_ = 0;  // 0 for all.
};

}  // namespace

TaskKind linear_task() {
  Names keys = {"train_samples", "search", "epochs", "batch_size"};
  keys.insert(keys.end(), searchable.begin(), searchable.end());
  return {.name = "linear",
          .keys = keys,
          .trains = true,
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<LinearProbe>(settings, seed);
          }};
}

}  // namespace reelmark
