#include <spdlog/spdlog.h>

#include <algorithm>

#include "probe_trainer.hpp"
#include "reelmark/tasks/subsets.hpp"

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

Scores scores_of(const Dataset& dataset, const Videos& test, const std::vector<Verdict>& verdicts) {
  Names ids;
  std::vector<int> labels;
  std::vector<int> predictions;
  std::vector<int> places;
  for (std::size_t i = 0; i < test.size(); ++i) {
    ids.push_back(dataset.videos[test[i]].id);
    labels.push_back(dataset.videos[test[i]].label);
    predictions.push_back(verdicts[i].predicted);
    places.push_back(verdicts[i].place);
  }
  return {.metrics = classification_metrics(labels, places),
          .outcomes = {{"kind", "videos"},
                       {"classes", dataset.classes},
                       {"ids", ids},
                       {"labels", labels},
                       {"predictions", predictions},
                       {"places", places}}};
}

class LinearProbe final : public Task {
 public:
  LinearProbe(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        grid_(read_grid(settings)),
        batch_size_(settings.integer_or("batch_size", 1024, 1)),
        seed_(seed) {
    const Setting* samples = settings.find("train_samples");
    if (samples != nullptr && samples->value != "all") train_samples_ = samples->integer(1);
    const Setting* epochs = settings.find("epochs");
    if (epochs != nullptr && epochs->value != "auto") epochs_ = epochs->integer(1, 100'000);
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
    const ProbeTrainer trainer(data, all, {.epochs = epochs_, .batch_size = batch_size_, .seed = seed_},
                               cluster);
    const LinearHead best = trainer.search(grid_, train, val);
    Scores scores = scores_of(dataset, test, trainer.judge(best, test));
    scores.chosen = {{"standardise", best.settings.standardise},
                     {"learning_rate", best.settings.learning_rate},
                     {"weight_decay", best.settings.weight_decay},
                     {"epochs", trainer.epochs_for(train.size())}};
    return scores;
  }

 private:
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

  Setting origin_;
  HeadGrid grid_;
  std::size_t epochs_ = 0;  // 0 leaves it to the trainer.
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
