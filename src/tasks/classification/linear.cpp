#include <fmt/format.h>

#include <algorithm>

#include "tasks/classification/classification.hpp"
#include "tasks/classification/probe_trainer.hpp"
#include "tasks/classification/subsets.hpp"

namespace reelmark::tasks {
namespace {

// A key outside `search` fixes a value, and the same key within it lists candidates.
template <class Value, class Parse>
std::vector<Value> read_axis(const Options& options, OptionInfo info, std::vector<Value> values,
                             Parse parse) {
  const std::string key = info.key;
  info.fallback_text = values.size() > 1 ? fmt::format("The best of `{}`", to_text(values)) : "";
  info.fallback = Value(values[0]);
  const Setting* fixed = options.declare(std::move(info));
  const Setting* searched = options.has("search") ? options.table().at("search").find(key) : nullptr;
  if (fixed != nullptr && searched != nullptr) searched->reject(key + " is also given outside search");
  if (const Setting* given = fixed != nullptr ? fixed : searched) {
    values.clear();
    for (const Setting& item : given->items()) values.push_back(parse(item));
  }
  Json search = options.settings().value("search", Json::object());
  search[key] = values;
  options.record(values.size() == 1 ? key : "search", values.size() == 1 ? Json(Value(values[0])) : search);
  return values;
}

HeadGrid read_grid(const Options& options) {
  const Setting* search =
      options.declare({.key = "search",
                       .help = "Lists of candidates for `standardise`, `learning_rate` and `weight_decay`. "
                               "The combination that does best on validation videos is tested.",
                       .values = "A table of lists"});
  if (search != nullptr) search->allow_keys({"standardise", "learning_rate", "weight_decay"});
  HeadGrid grid{
      .standardise =
          read_axis<bool>(options,
                          {.key = "standardise",
                           .help = "Scales each feature to unit variance, instead of all by one factor.",
                           .values = "`true`, `false`"},
                          {true, false}, std::mem_fn(&Setting::flag)),
      .learning_rate =
          read_axis<double>(options,
                            {.key = "learning_rate",
                             .help = "The size of a step, relative to the largest that is always stable.",
                             .values = "A number from 1e-9 to 100"},
                            {1}, [](const Setting& lr) { return lr.number(1e-9, 100); }),
      .weight_decay = read_axis<double>(options,
                                        {.key = "weight_decay",
                                         .help = "The strength of the L2 penalty on the head's weights.",
                                         .values = "A number from 0 to 1e6"},
                                        {10, 1, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-7},
                                        [](const Setting& decay) { return decay.number(0, 1e6); })};
  if (grid.size() > 1000)
    options.table().reject(fmt::format("the search has {} points; the limit is 1000", grid.size()));
  return grid;
}

class LinearProbe final : public Task {
 public:
  explicit LinearProbe(const Options& options)
      : origin_(options.table()),
        subset_(options, "balanced"),
        schedule_{.epochs = static_cast<std::size_t>(
                      options
                          .integer_or("epochs", "auto", {}, {1, 100'000},
                                      "How many times training passes over the videos. `auto` chooses enough "
                                      "for the head to converge.")
                          .value_or(0)),
                  .batch_size = options.integer<std::size_t>("batch_size", 1024, {.min = 1},
                                                             "The most videos in one step, over all ranks."),
                  .seed = options.seed()},
        grid_(read_grid(options)) {}

  Evaluation open(const Dataset& dataset) override {
    require_both_splits(origin_, dataset);
    const Videos train = subset_.videos(dataset);
    require_trained_classes(origin_, dataset, train);
    return {.videos = {.train = train,
                       .val = grid_.size() > 1 ? dataset.labelled(Split::val) : Videos(),
                       .test = dataset.labelled(Split::test)},
            .ranks = Evaluation::Ranks::group};
  }

  void plan(Graph& graph) override {
    graph.need_features();
    schedule_.allows_tf32 = graph.allows_tf32();
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const Dataset& dataset = graph.dataset();
    const Videos train = graph.train_videos();
    const Videos val = graph.val_videos();
    const Videos test = graph.test_videos();
    if (train.size() < 2 || test.empty()) fail("too few videos are left to train and test on");

    // A shortcut audit tests on altered frames after the intact ones, with the same head.
    const bool is_fitted = graph.order() != View::Order::forward;
    const ProbeTrainer trainer(graph, is_fitted ? test : joined({train, val, test}), schedule_, cluster);
    const LinearHead best = is_fitted ? audited_head_ : trainer.search(grid_, train, val);
    if (graph.orders().size() > 1) audited_head_ = best;
    const std::vector<Prediction> predictions = trainer.predict(best, test);

    Scores scores = classification_scores(dataset, test, predictions);
    scores.chosen = {{"standardise", best.settings.standardise},
                     {"learning_rate", best.settings.learning_rate},
                     {"weight_decay", best.settings.weight_decay},
                     {"epochs", trainer.epochs_for(train.size())}};
    return scores;
  }

 private:
  Setting origin_;
  TrainingSubset subset_;
  ProbeSchedule schedule_;
  HeadGrid grid_;
  mutable LinearHead audited_head_;
};

}  // namespace

TaskKind linear_task() {
  return {
      .name = "linear",
      .summary = "Trains a linear classifier on frozen features, and scores it on the test split.",
      .make = make_task<LinearProbe>,
      .can_audit = true,
      .memory_advice = "raise ranks_per_training, so that more GPUs share the features, or lower batch_size"};
}

}  // namespace reelmark::tasks
