#include <fmt/format.h>

#include <algorithm>

#include "tasks/classification/classification.hpp"
#include "tasks/classification/probe_trainer.hpp"
#include "tasks/classification/subsets.hpp"

namespace reelmark {
namespace {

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
                                         {10, 1, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-7},
                                         [](const Setting& decay) { return decay.number(0, 1e6); })};
  if (grid.size() > 1000)
    settings.reject(fmt::format("the search has {} points; the limit is 1000", grid.size()));
  return grid;
}

class LinearProbe final : public Task {
 public:
  LinearProbe(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        grid_(read_grid(settings)),
        batch_size_(settings.integer_or("batch_size", 1024, 1)),
        seed_(seed),
        subset_(settings, "balanced", seed) {
    const Setting* epochs = settings.find("epochs");
    if (epochs != nullptr && epochs->value != "auto") epochs_ = epochs->integer(1, 100'000);
  }

  Json settings() const override {
    Json json = subset_.settings();
    json.update({{"epochs", epochs_ > 0 ? Json(epochs_) : Json("auto")},
                 {"batch_size", batch_size_},
                 {"seed", seed_}});
    const Json axes = {{"standardise", grid_.standardise},
                       {"learning_rate", grid_.learning_rate},
                       {"weight_decay", grid_.weight_decay}};
    for (const auto& [key, values] : axes.items()) {
      (values.size() == 1 ? json[key] : json["search"][key]) = values.size() == 1 ? values[0] : values;
    }
    return json;
  }

  Videos videos(const Dataset& dataset) const override {
    require_both_splits(origin_, dataset);
    const Videos train = subset_.videos(dataset);
    require_trained_classes(origin_, dataset, train);
    return joined({train, validation_videos(dataset), dataset.labelled(Split::test)});
  }

  Json counts(const TaskData& data) const override {
    const Dataset& dataset = *data.dataset;
    return split_counts(data, subset_.videos(dataset), validation_videos(dataset),
                        dataset.labelled(Split::test));
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Dataset& dataset = *data.dataset;
    const Videos train = data.without_failed(subset_.videos(dataset));
    const Videos val = data.without_failed(validation_videos(dataset));
    const Videos test = data.without_failed(dataset.labelled(Split::test));
    if (train.size() < 2 || test.empty())
      throw std::runtime_error("too few videos are left to train and test on");
    const Json training_key = {data.name, data.recipe, train, val};
    const bool is_known = data.order && audited_ && audited_->training_key == training_key;
    const ProbeTrainer trainer(
        data, is_known ? test : joined({train, val, test}),
        {.epochs = epochs_, .batch_size = batch_size_, .seed = seed_, .allows_tf32 = data.allows_tf32()},
        cluster);
    const LinearHead best = is_known ? audited_->head : trainer.search(grid_, train, val);
    const std::vector<Prediction> verdicts = trainer.judge(best, test);
    // After a collective, so that no rank remembers a head that another failed to fit.
    if (data.order) audited_ = Fitted{.training_key = training_key, .head = best};
    Scores scores = classification_scores(dataset, test, verdicts);
    scores.chosen = {{"standardise", best.settings.standardise},
                     {"learning_rate", best.settings.learning_rate},
                     {"weight_decay", best.settings.weight_decay},
                     {"epochs", trainer.epochs_for(train.size())}};
    return scores;
  }

 private:
  struct Fitted {
    Json training_key;
    LinearHead head;
  };

  Videos validation_videos(const Dataset& dataset) const {
    return grid_.size() > 1 ? dataset.labelled(Split::val) : Videos{};
  }

  Setting origin_;
  HeadGrid grid_;
  std::size_t epochs_ = 0;  // 0 leaves it to the trainer.
  std::size_t batch_size_;
  std::uint64_t seed_;
  TrainingSubset subset_;
  mutable std::optional<Fitted> audited_;  // An audit's four tests come in turn, and share a head.
};

}  // namespace

TaskKind linear_task() {
  Names keys = TrainingSubset::keys_with({"search", "epochs", "batch_size"});
  keys.insert(keys.end(), searchable.begin(), searchable.end());
  return {
      .name = "linear",
      .keys = keys,
      .trains = true,
      .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
        return std::make_unique<LinearProbe>(settings, seed);
      },
      .audit = TaskKind::Audit::test_split,
      .memory_advice = "raise ranks_per_training, so that more GPUs share the features, or lower batch_size"};
}

}  // namespace reelmark
