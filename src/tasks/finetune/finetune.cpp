// The tasks that train on pixels: finetuning, the linear protocol with augmentation, and the arrow of time.
#include <spdlog/spdlog.h>

#include "tasks/finetune/clip_feed.hpp"
#include "tasks/finetune/evaluator.hpp"
#include "models/model.hpp"
#include "engine/extraction.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tasks/classification/subsets.hpp"
#include "tasks/finetune/tuning.hpp"

namespace reelmark {
namespace {

enum class Protocol : std::uint8_t { finetune, linear, direction };

class Finetune final : public Task {
 public:
  Finetune(const Setting& settings, std::uint64_t seed, Protocol protocol)
      : origin_(settings),
        protocol_(protocol),
        seed_(seed),
        subset_(settings, "severe", seed),
        select_(settings.choice_or("select", "last", {"last", "val", "test"})),
        tuning_(settings, seed, presets()) {}

  void open(const Dataset& dataset) override {
    dataset_ = &dataset;
    for (const Split split : {Split::train, Split::test}) {
      if (dataset.with_targets(split).empty())
        origin_.reject(fmt::format("{} has no labelled video whose split is '{}'", dataset.source.string(),
                                   name_of(split)));
    }
    train_ = subset_.videos(dataset);
    test_ = dataset.with_targets(Split::test);
    if (select_ == "val") val_ = dataset.with_targets(Split::val);
    if (select_ == "val" && val_.empty())
      origin_.at("select").reject(dataset.source.string() + " has no 'val' split");
  }

  void adopt(const Network& network) override {
    const Model& model = *network.model;
    const Occasion occasion{.benchmark = dataset_->benchmark,
                            .multi_label = objective().multi_label(),
                            .transformer = model.family() != Model::Family::convolutional,
                            .linear = protocol_ == Protocol::linear,
                            .from_scratch = model.is_random() && subset_.is_whole()};
    const Preset& usual = default_preset(occasion);
    const Preset& preset = tuning_.preset_or(&usual);
    Recipe start = preset.recipe();
    if (protocol_ == Protocol::linear && start.trained == "all") start.trained = "head";
    tuning_.adopt(preset, start, model, &preset == &usual && source_runs(preset, model));
    if (protocol_ == Protocol::linear && tuning_.recipe().trained == "all")
      origin_.at("trained").reject("the task that trains all the weights is finetune");
  }

  Needs needs() const override {
    Needs needs{.pixels = true, .view = tuning_.view()};
    // A clip is labelled with the actions that go on during it.
    if (dataset_ != nullptr && objective().multi_label()) needs.timing = Timing::timestamps;
    return needs;
  }
  std::string primary_metric() const override { return objective().multi_label() ? "map" : "accuracy"; }

  Json settings() const override {
    Json json = subset_.settings();
    json["select"] = select_;
    return tuning_.settings(json);
  }

  Videos videos(const Dataset& dataset) const override {
    if (!subset_.is_whole() && train_.size() == dataset.with_targets(Split::train).size())
      spdlog::warn("{}: train_samples = {} takes all {} of {}", origin_.key, subset_.count(),
                   counted(train_.size(), "training video"), dataset.source.string());
    if (protocol_ != Protocol::direction && !dataset.multi_label)
      require_trained_classes(origin_, dataset, train_);
    return joined({train_, val_, test_});
  }

  Json counts(const TaskData& data) const override { return split_counts(data, train_, val_, test_); }

  std::optional<CostEstimate> effort(const TaskData& data) const override {
    const Recipe& recipe = tuning_.recipe();
    const std::size_t tested = test_.size() * data.view.inputs() * (gives_best_epoch() ? 2 : 1) +
                               recipe.epochs * 3 * chosen_on(data, validated_on()).size();
    return tuning_.effort(data, folder(data, select_),
                          recipe.epochs * recipe.clips_per_epoch * recipe.repeats * train_.size(),
                          tested * (protocol_ == Protocol::direction ? 2 : 1));
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Videos train = data.without_failed(train_);
    const Videos test = data.without_failed(test_);
    if (train.empty() || test.empty() || (select_ != "last" && chosen_on(data, select_).empty()))
      fail("too few videos are left to train and test on");
    const Tunable network = data.network->model->tunable(data.view);
    const Objective goal = objective();
    const Evaluator evaluator(network, goal, data, cluster);
    const auto learn = [&](Finetuning& finetuning, TrainConfig& config) {
      ClipFeed feed(finetuning.recipe, goal, data, train, seed_, cluster);
      finetuning.multi_label = goal.multi_label();
      finetuning.clips = std::bind_front(&ClipFeed::next, &feed);
      if (gives_best_epoch()) config.best_folder = folder(data, "test");
      if (validated_on() != "last")
        finetuning.validate = [&](const NamedTensors& weights) {
          return evaluator.quick_test(weights, chosen_on(data, validated_on()));
        };
      config.steps_per_epoch = feed.steps_per_epoch();
      finetune(finetuning, config, *best_sum(cluster.world, cluster.placement), cluster);
    };
    const Tuning::Outcome tuned = tuning_.provide(data, cluster, network, folder(data, select_), train.size(),
                                                  goal.classes(), select_, learn);
    Scores scores = evaluator.test(tuned.weights, tuned.key, test);
    scores.chosen = tuned.chosen;
    scores.details.update(tuned.details);
    if (gives_best_epoch() && data.order.value_or(View::Order::forward) == View::Order::forward)
      tuning_.add_best_epoch(
          scores, data, cluster, network, folder(data, "test"),
          [&](const Tuning::Outcome& best) { return evaluator.test(best.weights, best.key, test); });
    return scores;
  }

 private:
  Objective objective() const { return {*dataset_, protocol_ == Protocol::direction}; }

  bool gives_best_epoch() const { return tuning_.gives_best_epoch(select_); }
  std::string validated_on() const { return gives_best_epoch() ? "test" : select_; }

  Videos chosen_on(const TaskData& data, const std::string& select) const {
    return data.without_failed(select == "test" ? test_ : val_);
  }

  // Whether the recipe's source has this very experiment.
  bool source_runs(const Preset& preset, const Model& model) const {
    const std::string& benchmark = dataset_->benchmark;
    const std::string& name = preset.name;
    if (model.family() == Model::Family::image_transformer) return false;
    if (protocol_ == Protocol::direction || std::ranges::count(preset.benchmarks, benchmark) == 0)
      return false;
    if (!subset_.is_whole())
      return subset_.count() == 1000 && name == "severe" && (benchmark == "ucf101" || benchmark == "gym99");
    return !model.is_random() || name.ends_with("_scratch") || name == "severe_gym_subset";
  }

  fs::path folder(const TaskData& data, const std::string& select) const {
    Digest digest;
    for (const std::size_t index : joined({data.without_failed(train_), chosen_on(data, select)})) {
      const Video& video = dataset_->videos[index];
      std::string target = fmt::format("{} {}", video.label, name_of(video.split));
      for (const auto& [label, when] : video.actions)
        target += fmt::format(" {} {} {}", label, when.start, when.end);
      digest = digest.then(data.identity(index)).then(target);
    }
    Json network = data.recipe;
    if (select == "last") {  // Then another test of the same training needs no more of it.
      for (const char* key : {"clips", "crops"}) network["view"].erase(key);
    }
    return tuning_.folder(
        data,
        {{"direction", protocol_ == Protocol::direction}, {"network", network}, {"videos", digest.hex()}});
  }

  Setting origin_;
  Protocol protocol_;
  std::uint64_t seed_;
  TrainingSubset subset_;
  std::string select_;
  Tuning tuning_;
  const Dataset* dataset_ = nullptr;
  Videos train_;
  Videos val_;
  Videos test_;
};

template <Protocol Kind>
TaskKind task_named(const std::string& name) {
  return {.name = name,
          .keys = TrainingSubset::keys_with(Tuning::keys_with({"select", "best_epoch"})),
          .trains = true,
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<Finetune>(settings, seed, Kind);
          },
          .lists = {"milestones"},
          .audit = Kind == Protocol::direction ? TaskKind::Audit::impossible : TaskKind::Audit::test_split,
          .memory_advice = Tuning::memory_advice};
}

}  // namespace

TaskKind finetune_task() { return task_named<Protocol::finetune>("finetune"); }
TaskKind augmented_linear_task() { return task_named<Protocol::linear>("augmented_linear"); }
TaskKind arrow_of_time_task() { return task_named<Protocol::direction>("arrow_of_time"); }

}  // namespace reelmark
