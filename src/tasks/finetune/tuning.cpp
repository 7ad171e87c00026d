#include "tasks/finetune/tuning.hpp"

#include <spdlog/spdlog.h>

#include "core/faults.hpp"
#include "dist/messages.hpp"
#include "models/model.hpp"
#include "store/feature_cache.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change to augmentation or training changes the weights beyond rounding.
constexpr int finetuning_version = 1;

}  // namespace

TuningTask::TuningTask(const Options& options, std::string family)
    : options_(options), family_(std::move(family)) {
  Names names = recipe_names(family_);
  const std::string values = fmt::format("`auto`, `{}`, or a .toml file", fmt::join(names, "`, `"));
  names.emplace_back("auto");
  options.custom<std::string>({.key = "recipe",
                               .help = "The recipe that gives the defaults of the training's keys and the "
                                       "view. `auto` chooses by the network and the dataset.",
                               .values = values,
                               .choices = names},
                              "auto", [&](const Setting& given) {
                                if (given.text() != "auto") choice_ = given;
                                return given.text().ends_with(".toml") ? given.text() : given.choice(names);
                              });
}

void TuningTask::read_select(const Names& allowed, const std::string& help) {
  select_ = options_.choice("select", "last", allowed, help);
  const Options unrecorded = options_.unrecorded().with_default("As the recipe's source does");
  const bool wanted = unrecorded.flag(
      "best_epoch", false,
      "With `select = \"last\"`, also reports the epoch that did best on the test split, as some papers do.");
  if (options_.has("best_epoch")) best_epoch_ = wanted;
}

void TuningTask::read_recipe_keys(Names fixed, Names augment) {
  fixed_keys_ = std::move(fixed);
  augment_keys_ = std::move(augment);
  seed_ = options_.seed();
  precision_ = options_.choice(
      "precision", "auto", {"auto", "fp32", "bf16", "fp16"},
      "The precision of training. `auto` is bf16 on a GPU and fp32 on a CPU. The test has the model's own.");
  // This checks the keys before any model is known. plan_with() reads them again over the recipe's values.
  recipe_.read(options_.with_default("The recipe's"), fixed_keys_, augment_keys_);
}

void TuningTask::read_reduced_copies() {
  const Options options = options_.when(options_.has("reduced_copies"))
                              .with_default("`true`, unless an earlier release began this training");
  const bool wanted = options.flag("reduced_copies", true,
                                   "Whether training reads large videos from smaller copies in the cache. "
                                   "Tests always read the originals.");
  takes_copies_ = true;
  if (options_.has("reduced_copies")) wants_copies_ = wanted;
}

Needs TuningTask::needs() const {
  const auto why_unsuited = [needs_maps = needs_feature_maps()](const Network& network) -> std::string {
    if (network.model->family() == Model::Family::program) {
      return fmt::format(
          "needs a built-in architecture or a file from torch.export.save, and the model {} is a "
          "program",
          network.name);
    }
    if (!needs_maps || network.model->traits().has_feature_maps) return "";
    return fmt::format(
        "needs features in rows and columns; export the model {} with an output such as "
        "[batch, D, time, rows, columns]",
        network.name);
  };
  return {.videos = true, .why_unsuited = why_unsuited};
}

void TuningTask::require_trainable(const Graph& graph) const {
  const std::string& name = graph.network().name;
  const Model::Traits& traits = graph.network().model->traits();
  if (traits.is_exported && recipe_.drop_path > 0) {
    options_.table()
        .at("drop_path")
        .reject(fmt::format("has no effect on the exported model {}; give its module stochastic depth, and "
                            "export it after train()",
                            name));
  }
  if (recipe_.trained == "all" && !traits.why_untrainable.empty())
    options_.table().reject(fmt::format("the model {} {}", name, traits.why_untrainable));
}

NamedRecipe TuningTask::recipe_or(const std::string& default_name) const {
  return choice_ ? read_recipe(*choice_, family_) : shipped_recipe(default_name);
}

void TuningTask::plan_with(Graph& graph, NamedRecipe named, Recipe start, bool is_published,
                           std::optional<Timing> timing) {
  named_ = std::move(named);
  is_published_ = is_published && !named_.source.empty();
  recipe_ = std::move(start);
  const Model& model = *graph.network().model;
  if (model.traits().is_exported) recipe_.drop_path = 0;  // Its graph has its own.
  options_.record("recipe", named_.name);
  recipe_.read(options_, fixed_keys_, augment_keys_);
  require_trainable(graph);

  recipe_view_ = named_.view_from(model.default_view());
  graph.need_videos(recipe_view_, timing);
  graph.need_frame_times();

  graph.after_training([this, &graph, &model](const Cluster&) {
    // This reads all the weights. In a sweep, bad ones are the checkpoint's fault and not the job's.
    try {
      tunable_ = make_tunable_ ? make_tunable_(graph.view()) : model.tunable(graph.view());
    } catch (const InputError& error) {
      if (!graph.network().fails_alone) throw;
      throw ModuleFailure(error.what());
    }
    require_train_and_test(graph);
    if (select_ == "val" && graph.val_videos().empty()) fail("too few videos are left to train and test on");
  });
  copies_ = ReducedCopies(least_size(graph.view(), recipe_.augment));
  graph.after_training(std::bind_front(&TuningTask::settle_frames, this, std::ref(graph)));
  graph.train([this, &graph] { return describe_training(graph); });
  graph.after_training(std::bind_front(&TuningTask::declare_tests, this, std::ref(graph)));
}

bool TuningTask::gives_best_epoch() const {
  return select_ == "last" && best_epoch_.value_or(named_.scores_best_epoch);
}

std::string TuningTask::training_precision(const Graph& graph) const {
  if (precision_ != "auto") return precision_;
  return graph.on_gpu() ? "bf16" : "fp32";
}

// A batch larger than an epoch would never be taken.
std::size_t TuningTask::batch_size(const Graph& graph) const {
  return std::min(recipe_.batch_size, workload(graph).items * recipe_.clips_per_epoch);
}

fs::path TuningTask::folder(const Graph& graph, const std::string& select, Frames frames) const {
  Json key = {{"finetuning", finetuning_version},
              {"recipe", recipe_.to_json()},
              {"direction", false},
              {"classes", graph.dataset().classes.size()},
              {"precision", training_precision(graph)},
              {"seed", seed_},
              {"network", graph.recipe()}};
  key.update(training_key(graph, select));
  if (frames != Frames::unstated) key["copies"] = frames == Frames::copies ? copies_.recipe() : Json(false);
  key["network"].erase("residual_stream");
  const auto tested_in = [&](const char* precision) {
    key["network"]["precision"] = precision;
    return recipe_folder(graph.cache(), key, "trained");
  };
  // Stored keys have a field for the test's precision, though that does not change the weights. So a folder
  // that exists may have any precision there, and a new one gets the device's default.
  const char* device_default = graph.on_gpu() ? "fp16" : "fp32";
  for (const char* precision : {device_default, "fp32", "fp16", "bf16"}) {
    if (fs::exists(tested_in(precision))) return tested_in(precision);
  }
  return tested_in(device_default);
}

// It may say copies where no video turns out to be large enough for one.
TuningTask::Frames TuningTask::likely_frames(const Graph& graph) const {
  if (wants_copies_.value_or(false)) return Frames::copies;
  if (!takes_copies_ || fs::exists(folder(graph, select_, Frames::unstated))) return Frames::unstated;
  return wants_copies_ ? Frames::originals : Frames::copies;
}

void TuningTask::settle_frames(Graph& graph, const Cluster& cluster) {
  frames_ = from_root(cluster.world, [&] { return likely_frames(graph); });
  if (frames_ != Frames::copies || is_trained(folder(graph, select_, Frames::copies), cluster.world)) return;
  copies_.declare(graph);
  graph.then([this](const Cluster&) {
    if (copies_.empty()) frames_ = Frames::unstated;
  });
}

Json TuningTask::tested_network(const Graph& graph) const {
  Json network = graph.recipe();
  if (graph.network().precision != training_precision(graph))
    network["tested_in"] = graph.network().precision;
  return network;
}

TrainingJob TuningTask::describe_training(const Graph& graph) {
  const Frames frames = frames_ ? *frames_ : likely_frames(graph);
  folder_ = folder(graph, select_, frames);
  best_folder_ = gives_best_epoch() ? folder(graph, "test", frames) : "";
  const Model& model = *graph.network().model;
  const Workload work = workload(graph);
  // A backward pass costs twice a forward one. A saved state is four copies of the weights, and there are two
  // states while one replaces the other.
  const bool trains_all = recipe_.trained == "all";
  const Cost cost{.flops = model.cost(graph.view()).flops *
                           static_cast<double>(work.trained * (trains_all ? 3 : 1) + work.tested),
                  .bytes = 4 * model.describe()["parameters"].get<double>() * (trains_all ? 8 : 1)};

  return {.folder = folder_, .cost = cost, .run = [this, &graph](const Cluster& cluster) {
            if (frames_ == Frames::copies && copies_.empty())
              fail<CacheLoss>("the weights in {} have gone missing", folder_.string());
            const std::string& benchmark = graph.dataset().benchmark;
            TrainConfig config{.name = fmt::format("{} of {}{}", options_.table().name, graph.network().name,
                                                   benchmark.empty() ? "" : " on " + benchmark),
                               .folder = folder_,
                               .best_folder = best_folder_,
                               .save_seconds = graph.save_seconds()};
            Finetuning finetuning{.recipe = recipe_,
                                  .network = &tunable_,
                                  .classes = std::ssize(outputs_),
                                  .type = scalar_type(training_precision(graph)),
                                  .seed = seed_};
            finetuning.recipe.batch_size = batch_size(graph);
            if (finetuning.recipe.batch_size < recipe_.batch_size)
              spdlog::warn("{}: an epoch has only {}, which make one batch", config.name,
                           counted(finetuning.recipe.batch_size, "clip"));
            if (const std::string& caveat = graph.network().model->traits().training_caveat; !caveat.empty())
              spdlog::warn("{}: {}", config.name, caveat);
            train(graph, finetuning, config, cluster);
          }};
}

// The weights are read again when they are needed, since a job may have more than its memory holds.
TuningTask::TunedWeights TuningTask::weights_in(const fs::path& folder, const Group& group) const {
  const auto read = [this, folder] {
    nn::NamedTensors weights = require_trained(folder).values.tensors;
    const auto is_saved = [&](const nn::Weight& weight) { return weights.contains(weight.name); };
    if (!std::ranges::all_of(tunable_.weights, is_saved)) weights.merge(tunable_.initial_values());
    return weights;
  };
  return {.key = from_root(group, [&] { return require_trained(folder).values.texts.at("checksum"); }),
          .read = read};
}

void TuningTask::declare_tests(Graph& graph, const Cluster& cluster) {
  tests_ = test(graph, weights_in(folder_, cluster.world), graph.orders());
  best_test_.reset();
  if (!gives_best_epoch()) return;
  if (is_trained(best_folder_, cluster.world)) {
    best_test_ = test(graph, weights_in(best_folder_, cluster.world), std::array{View::Order::forward})[0];
    return;
  }
  spdlog::info(
      "{}: the cached training did not follow these test videos, so its best epoch is not known; select = "
      "\"test\" trains again to find it",
      graph.name());
}

Module TuningTask::tuned_module(const Graph& graph, std::function<Forward(c10::Device)> load) {
  Module module = Module::of(graph.network(), std::move(load));
  module.name += ", once finetuned,";
  module.fails_alone = true;
  return module;
}

std::shared_ptr<const Module> TuningTask::tuned_module(
    const Graph& graph, const std::function<nn::NamedTensors()>& weights,
    const std::function<std::vector<at::Tensor>(const Logits&, const Batch&)>& forward) const {
  const auto load = [=, this, &graph](c10::Device device) -> Forward {
    nn::Checkpoint checkpoint{.path = "the finetuned " + graph.network().name, .texts = tunable_.texts};
    for (const auto& [name, weight] : weights()) checkpoint.tensors[name] = weight.detach().cpu();
    const auto backbone =
        Model(checkpoint, Setting{}, 0).load(at::device(device).dtype(graph.network().type()));
    const at::Tensor head = checkpoint.tensors.at(tunable_.head_name + ".weight").to(device);
    const at::Tensor bias = checkpoint.tensors.at(tunable_.head_name + ".bias").to(device);
    const Logits logits = [=](const nn::Pixels& clips) {
      return at::linear(backbone(clips).pooled, head, bias);
    };
    return std::bind_front(forward, logits);
  };
  return std::make_shared<Module>(tuned_module(graph, load));
}

Scores TuningTask::score(const Graph& graph, const Cluster& cluster) const {
  require_train_and_test(graph);
  Scores scores = score_test(
      graph, tests_.at(std::ranges::find(graph.orders(), graph.order()) - graph.orders().begin()), cluster);
  if (graph.order() != View::Order::forward) return scores;

  const TunedWeights tuned = weights_in(folder_, cluster.world);
  const std::string file =
      fmt::format("weights/{}/{}-{:.12}.safetensors", graph.network().name, options_.table().name, tuned.key);
  nn::SavedValues saved{.tensors = tuned.read(), .texts = tunable_.texts};
  saved.texts.insert({{"reelmark_format", std::to_string(finetuned_format)}, {"classes", to_text(outputs_)}});
  saved.texts["checksum"] = nn::checksum_of(saved);
  nn::write_safetensors(graph.out() / file, saved);

  const TrainHistory history = require_trained(folder_).history;
  scores.chosen = {{"epoch", history.epoch},
                   {"by", select_ == "val" ? "validation" : select_},
                   {"batch_size", batch_size(graph)},
                   {"precision", training_precision(graph)}};
  scores.details.update({{"recipe", provenance(graph)},
                         {"weights_file", file},
                         {"training", history},
                         {"reduced_copies", frames_ == Frames::copies}});

  const Scores best = best_test_ ? score_test(graph, *best_test_, cluster) : Scores();
  if (best.metrics.empty()) return scores;
  Json& reported = scores.details["best_on_test"] = {{"epoch", require_trained(best_folder_).history.epoch}};
  for (const Metric& metric : best.metrics) reported["metrics"][metric.name] = metric.value;
  scores.metrics.emplace_back(best.metrics[0]).name.insert(0, "best_on_test_");
  return scores;
}

// Whose recipe it is, and where this run departs from it.
Json TuningTask::provenance(const Graph& graph) const {
  const Json published = named_.recipe.to_json();
  const Json used = recipe_.to_json();
  Names changed;
  for (const auto& [key, value] : used.items()) {
    if (value != published[key] && (options_.has(key) || key == "trained" || key == "drop_path"))
      changed.push_back(key);
  }
  View view = graph.view();
  if (graph.network().model->fixes_colours())
    std::tie(view.bgr, view.mean, view.std) = std::tie(recipe_view_.bgr, recipe_view_.mean, recipe_view_.std);
  if (view != recipe_view_) changed.emplace_back("view");
  Json whose = {
      {"name", named_.name}, {"source", is_published_ ? named_.source : "ours"}, {"changed", changed}};
  if (const std::string& caveat = graph.network().model->traits().training_caveat; !caveat.empty())
    whose["caveat"] = caveat;
  return whose;
}

}  // namespace reelmark::tasks
