#include <spdlog/spdlog.h>

#include "engine/runner.hpp"
#include "models/model.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/classification/subsets.hpp"
#include "tasks/finetune/clip_feed.hpp"
#include "tasks/finetune/tuning.hpp"

namespace reelmark::tasks {
namespace {

// The tasks that train a classifier on pixels: finetuning, the linear protocol with augmentation, and the
// arrow of time.
enum class Protocol : std::uint8_t { finetune, linear, direction };

class Finetune final : public TuningTask {
 public:
  Finetune(const Options& options, Protocol protocol)
      : TuningTask(options, "finetune"), protocol_(protocol), subset_(options, "severe") {
    read_select({"last", "val", "test"},
                "Which epoch is scored: the last, or the one that does best on that split.");
    read_recipe_keys();
    read_reduced_copies();
  }

  Evaluation open(const Dataset& dataset) override {
    const Setting& origin = options_.table();
    objective_.emplace(dataset, protocol_ == Protocol::direction);
    for (const Split split : {Split::train, Split::test}) {
      if (dataset.with_targets(split).empty())
        origin.reject(fmt::format("{} has no labelled video whose split is '{}'", dataset.source.string(),
                                  name_of(split)));
    }
    const VideoLists videos{.train = subset_.videos(dataset),
                            .val = select_ == "val" ? dataset.with_targets(Split::val) : Videos(),
                            .test = dataset.with_targets(Split::test)};
    if (select_ == "val" && videos.val.empty())
      origin.at("select").reject(dataset.source.string() + " has no 'val' split");
    if (!subset_.is_whole() && videos.train.size() == dataset.with_targets(Split::train).size())
      spdlog::warn("{}: train_samples = {} takes all {} of {}", origin.key, subset_.count(),
                   counted(videos.train.size(), "training video"), dataset.source.string());
    if (protocol_ != Protocol::direction && !dataset.multi_label)
      require_trained_classes(origin, dataset, videos.train);
    return {.videos = videos, .primary_metric = objective_->multi_label() ? "map" : "accuracy"};
  }

  void plan(Graph& graph) override {
    const Model& model = *graph.network().model;
    const std::string default_name =
        default_recipe({.benchmark = graph.dataset().benchmark,
                        .multi_label = objective_->multi_label(),
                        .transformer = !model.is_convolutional(),
                        .linear = protocol_ == Protocol::linear,
                        .from_scratch = model.is_random() && subset_.is_whole()});
    const NamedRecipe named = recipe_or(default_name);
    Recipe start = named.recipe;
    if (protocol_ == Protocol::linear && start.trained == "all") start.trained = "head";
    outputs_ = objective_->classes();
    // A multi-label clip gets the labels of the actions that overlap it, which depends on the timestamps.
    plan_with(graph, named, start, named.name == default_name && source_runs(named, graph),
              objective_->multi_label() ? std::optional(Timing::timestamps) : std::nullopt);
    if (protocol_ == Protocol::linear && recipe_.trained == "all")
      options_.table().at("trained").reject("the task that trains all the weights is finetune");
  }

 private:
  // Whether the recipe's source has this very experiment.
  bool source_runs(const NamedRecipe& named, const Graph& graph) const {
    const Model& model = *graph.network().model;
    const std::string& benchmark = graph.dataset().benchmark;
    if (model.is_image_model()) return false;
    if (protocol_ == Protocol::direction || std::ranges::count(named.benchmarks, benchmark) == 0)
      return false;
    if (!subset_.is_whole())
      return subset_.count() == 1000 && named.name == "severe" &&
             (benchmark == "ucf101" || benchmark == "gym99");
    return !model.is_random() || named.name.ends_with("_scratch") || named.name == "severe_gym_subset";
  }

  static Videos chosen_on(const Graph& graph, const std::string& select) {
    return select == "test" ? graph.test_videos() : graph.val_videos();
  }

  Json training_key(const Graph& graph, const std::string& select) const override {
    Digest digest;
    for (const std::size_t index : joined({graph.train_videos(), chosen_on(graph, select)})) {
      const Video& video = graph.dataset().videos[index];
      std::string target = fmt::format("{} {}", video.label, name_of(video.split));
      for (const auto& [label, when] : video.actions)
        target += fmt::format(" {} {} {}", label, when.start, when.end);
      digest = digest.then(graph.identity(index)).then(target);
    }
    // The last epoch's weights do not depend on the test's clips and crops, so other tests can share them.
    Json network = graph.recipe();
    if (select == "last") {
      for (const char* key : {"clips", "crops"}) network["view"].erase(key);
    }
    return {{"direction", protocol_ == Protocol::direction}, {"network", network}, {"videos", digest.hex()}};
  }

  Workload workload(const Graph& graph) const override {
    const VideoLists& listed = graph.listed();
    const std::size_t tested = listed.test.size() * graph.view().inputs() * (gives_best_epoch() ? 2 : 1) +
                               recipe_.epochs * validation_clips * chosen_on(graph, validated_on()).size();
    return {.items = graph.train_videos().size(),
            .trained = recipe_.epochs * recipe_.clips_per_epoch * recipe_.repeats * listed.train.size(),
            .tested = tested * (protocol_ == Protocol::direction ? 2 : 1)};
  }

  void train(const Graph& graph, Finetuning& finetuning, TrainConfig& config,
             const Cluster& cluster) const override {
    ClipFeed feed(finetuning.recipe, *objective_, graph, copies_, finetuning.seed, cluster);
    finetuning.multi_label = objective_->multi_label();
    finetuning.clips = std::bind_front(&ClipFeed::next, &feed);
    if (validated_on() != "last")
      finetuning.validate = [&](const nn::NamedTensors& weights) {
        return validate(graph, weights, cluster);
      };
    config.steps_per_epoch = feed.steps_per_epoch();
    finetune(finetuning, config, *best_sum(cluster.world, cluster.placement), cluster);
  }

  // Its output is a clip's logits, [playback directions, classes].
  std::shared_ptr<const Module> classifier(const Graph& graph,
                                           const std::function<nn::NamedTensors()>& weights) const {
    return tuned_module(graph, weights, [this](const Logits& logits, const Batch& batch) {
      std::vector directions = {logits({batch.values, batch.view})};
      if (objective_->of_direction()) directions.push_back(logits({batch.values.flip(1), batch.view}));
      return std::vector{at::stack(directions, 1)};
    });
  }

  // From a few centre clips of each video: the share of the clips that are right, or the mAP.
  double validate(const Graph& graph, const nn::NamedTensors& weights, const Cluster& cluster) const {
    const Videos videos = chosen_on(graph, validated_on());
    View view = graph.view();
    view.clips = std::min(view.clips, validation_clips);
    view.crops = 1;
    const std::shared_ptr<const Module> module = classifier(graph, [&] { return weights; });
    const auto read = [&](std::size_t i) {
      Inputs inputs;
      graph.read_video(videos[i], [&] {
        inputs = Inputs(std::move(decode_views(graph.source(videos[i]), {&view, 1}).views[0]), view);
      });
      return inputs;
    };
    Matrix found(videos.size(), objective_->multi_label() ? outputs_.size() : 1);
    const auto take = [&](std::size_t i, const Outputs& outputs) {
      const at::Tensor logits = outputs.stacked();
      module->require_finite({logits.const_data_ptr<float>(), static_cast<std::size_t>(logits.numel())},
                             graph.source(videos[i]).path);
      const at::Tensor truth =
          objective_->of_direction() ? at::arange(2) : at::tensor(graph.dataset().videos[videos[i]].label);
      nn::as_tensor(found, at::kCPU)[static_cast<std::int64_t>(i)].copy_(
          objective_->multi_label() ? objective_->combine(logits.select(1, 0))
                                    : (logits.argmax(2) == truth).to(at::kFloat).mean());
    };
    infer_shared({.activity = "choosing an epoch",
                  .unit = "videos",
                  .items = videos.size(),
                  .workers = static_cast<std::size_t>(cluster.placement.threads)},
                 cluster, module, read, take);
    cluster.world.sum(std::span(found.values));
    return objective_->multi_label() ? objective_->score(videos, found).metrics[0].value
                                     : nn::as_tensor(found, at::kCPU).mean(at::kDouble).item<double>();
  }

  std::vector<Arrays> test(Graph& graph, const TunedWeights& weights,
                           std::span<const View::Order> orders) override {
    Inference inference{.module = classifier(graph, weights.read),
                        .view = graph.view(),
                        .reduce = [this](std::size_t, const Outputs& outputs) {
                          std::vector<at::Tensor> directions = outputs.stacked().unbind(1);
                          for (at::Tensor& direction : directions)
                            direction = objective_->combine(direction.contiguous());
                          return std::vector{at::stack(directions)};
                        }};
    std::vector<Arrays> tests;
    for (const View::Order order : orders) {
      inference.view.order = order;
      Json recipe = {{"finetuned", weights.key}, {"network", graph.recipe()}};
      recipe["network"]["view"] = inference.view.to_json();
      tests.push_back(graph.infer({.name = "testing",
                                   .recipe = recipe,
                                   .arrays = {"scores"},
                                   .items = graph.listed().test,
                                   .kind = "scores"},
                                  inference));
    }
    return tests;
  }

  Scores score_test(const Graph& graph, const Arrays& outputs, const Cluster& /*cluster*/) const override {
    const Videos videos = graph.test_videos();
    Matrix scores(0, outputs_.size());
    for (const Matrix& directions : outputs.read(videos)) {
      scores.rows += directions.rows;
      scores.values.insert(scores.values.end(), directions.values.begin(), directions.values.end());
    }
    return objective_->score(videos, scores);
  }

  static constexpr int validation_clips = 3;

  Protocol protocol_;
  TrainingSubset subset_;
  std::optional<Objective> objective_;
};

TaskKind finetune_kind(Protocol protocol, const std::string& name, const std::string& summary) {
  return {
      .name = name,
      .summary = summary,
      .make = [protocol](const Options& options) { return std::make_unique<Finetune>(options, protocol); },
      .can_audit = protocol != Protocol::direction,
      .memory_advice = TuningTask::memory_advice};
}

}  // namespace

TaskKind finetune_task() {
  return finetune_kind(Protocol::finetune, "finetune",
                       "Trains the whole network and a new classifier, and scores them on the test split.");
}

TaskKind augmented_linear_task() {
  return finetune_kind(
      Protocol::linear, "augmented_linear",
      "Trains a classifier on a frozen backbone, with fresh augmented clips in every epoch.");
}

TaskKind arrow_of_time_task() {
  return finetune_kind(Protocol::direction, "arrow_of_time",
                       "Finetunes the network to tell whether a clip is played forwards or backwards.");
}

}  // namespace reelmark::tasks
