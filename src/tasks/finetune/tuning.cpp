#include "tasks/finetune/tuning.hpp"
#include <spdlog/spdlog.h>
#include "models/model.hpp"
#include "engine/extraction.hpp"
#include "store/feature_cache.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to augmentation or training changes the weights beyond rounding.
constexpr int finetuning_version = 1;

}  // namespace

Tuning::Tuning(const Setting& settings, std::uint64_t seed, const std::vector<Preset>& presets)
    : origin_(settings),
      seed_(seed),
      precision_(settings.choice_or("precision", "auto", {"auto", "fp32", "bf16", "fp16"})) {
  Names known = names_of(presets);
  known.emplace_back("auto");
  if (settings.choice_or("recipe", "auto", known) != "auto") preset_ = &settings.at("recipe").pick(presets);
  if (const Setting* wanted = settings.find("best_epoch")) best_epoch_ = wanted->flag();
  recipe_.apply(settings);  // Checks the keys before any model is known.
}

Names Tuning::keys_with(Names others, const Names& unused) {
  std::ranges::copy_if(Recipe::keys(), std::back_inserter(others),
                       [&](const std::string& key) { return std::ranges::count(unused, key) == 0; });
  others.insert(others.end(), {"recipe", "precision"});
  return others;
}

void Tuning::adopt(const Preset& preset, Recipe start, const Model& model, bool is_confirmed) {
  preset_ = &preset;
  is_confirmed_ = is_confirmed;
  recipe_ = std::move(start);
  recipe_.apply(origin_);
  view_ = preset.view_from(model.default_view());
}

Json Tuning::settings(const Json& others) const {
  Json json = {{"recipe", preset_ != nullptr ? preset_->name : "auto"}};
  json.update(others);
  json.update({{"seed", seed_}, {"precision", precision_}});
  json.update(recipe_.to_json());
  return json;
}

// The model's own precision is that of the test, and has no say here.
std::string Tuning::precision_on(const TaskData& data) const {
  if (precision_ != "auto") return precision_;
  return data.recipe.at("device") == "cpu" ? "fp32" : "bf16";
}

at::ScalarType Tuning::type_on(const TaskData& data) const { return scalar_type(precision_on(data)); }

// A batch larger than an epoch would never be taken.
std::size_t Tuning::batch_size(std::size_t items) const {
  return std::min(recipe_.batch_size, items * recipe_.clips_per_epoch);
}

fs::path Tuning::folder(const TaskData& data, const Json& training_key) const {
  Json all = {{"finetuning", finetuning_version},
              {"recipe", recipe_.to_json()},
              {"direction", false},
              {"classes", data.dataset->classes.size()},
              {"precision", precision_on(data)},
              {"seed", seed_},
              {"network", data.recipe}};
  all.update(training_key);
  all["network"].erase("residual_stream");
  const auto tested_in = [&](const char* precision) {
    all["network"]["precision"] = precision;
    return recipe_folder(data.cache, all, "trained");
  };
  // The key has a field for the test's precision, though that at most rounds the scores that choose an epoch.
  // A new folder gets the device's default there, and one that exists may have any.
  const char* usual = data.recipe.at("device") == "cpu" ? "fp32" : "fp16";
  for (const char* precision : {usual, "fp32", "fp16", "bf16"}) {
    if (fs::exists(tested_in(precision))) return tested_in(precision);
  }
  return tested_in(usual);
}

Json Tuning::tested_network(const TaskData& data) const {
  Json network = data.recipe;
  if (data.network->precision != precision_on(data)) network["tested_in"] = data.network->precision;
  return network;
}

CostEstimate Tuning::effort(const TaskData& data, const fs::path& folder, std::size_t trained,
                      std::size_t tested) const {
  if (fs::exists(trained_file(folder))) return {.cached = true};
  const Model& model = *data.network->model;
  // A backward pass takes twice a forward one. The saved state is four copies, and there are two while it
  // is replaced.
  const bool all = recipe_.trained == "all";
  return {.flops = model.cost(data.view).flops * static_cast<double>(trained * (all ? 3 : 1) + tested),
          .bytes = 4 * model.describe()["parameters"].get<double>() * (all ? 8 : 1)};
}

Tuning::Outcome Tuning::provide(const TaskData& data, const Cluster& cluster, const Tunable& network,
                                const fs::path& folder, std::size_t items, const Names& outputs,
                                const std::string& select, const Train& train) const {
  const Group& group = cluster.world;
  if (!is_trained(folder, group)) {
    const std::string& benchmark = data.dataset->benchmark;
    TrainConfig config{.name = fmt::format("{} of {}{}", origin_.name, data.network->name,
                                      benchmark.empty() ? "" : " on " + benchmark),
                  .folder = folder,
                  .save_seconds = data.save_seconds};
    Finetuning finetuning{.recipe = recipe_,
                          .network = &network,
                          .classes = std::ssize(outputs),
                          .type = type_on(data),
                          .seed = seed_};
    finetuning.recipe.batch_size = batch_size(items);
    if (finetuning.recipe.batch_size < recipe_.batch_size)
      spdlog::warn("{}: an epoch has only {}, which make one batch", config.name,
                   counted(finetuning.recipe.batch_size, "clip"));
    train(finetuning, config);
  }

  const TrainedWeights trained = require_trained(folder);
  NamedTensors weights = all_weights(trained, network);
  const std::string key = trained.values.texts.at("checksum");
  const std::string file =
      fmt::format("weights/{}/{}-{:.12}.safetensors", data.network->name, origin_.name, key);
  if (group.is_root()) {
    SavedValues saved{.tensors = weights, .texts = network.texts};
    saved.texts.insert(
        {{"reelmark_format", std::to_string(finetuned_format)}, {"classes", to_text(outputs)}});
    saved.texts["checksum"] = checksum_of(saved);
    write_safetensors(data.out / file, saved);
  }
  return {.weights = std::move(weights),
          .key = key,
          .chosen = {{"epoch", trained.history["epoch"]},
                     {"by", select == "val" ? "validation" : select},
                     {"batch_size", batch_size(items)},
                     {"precision", precision_on(data)}},
          .details = {{"recipe", provenance(data)}, {"weights_file", file}, {"training", trained.history}}};
}

bool Tuning::gives_best_epoch(const std::string& select) const {
  return select == "last" && best_epoch_.value_or(preset_->source_scores_best_epoch());
}

void Tuning::add_best_epoch(Scores& scores, const TaskData& data, const Cluster& cluster,
                            const Tunable& network, const fs::path& best_folder,
                            const std::function<Scores(const Outcome&)>& test) const {
  if (!is_trained(best_folder, cluster.world)) {
    spdlog::info(
        "{}: the cached training did not follow these test videos, so its best epoch is not known; "
        "select = \"test\" trains again to find it",
        data.name);
    return;
  }
  const TrainedWeights trained = require_trained(best_folder);
  const Scores best =
      test({.weights = all_weights(trained, network), .key = trained.values.texts.at("checksum")});
  if (best.metrics.empty()) return;
  Json& told = scores.details["best_on_test"] = {{"epoch", trained.history["epoch"]}};
  for (const Metric& metric : best.metrics) told["metrics"][metric.name] = metric.value;
  scores.metrics.emplace_back(best.metrics[0]).name.insert(0, "best_on_test_");
}

NamedTensors Tuning::all_weights(const TrainedWeights& trained, const Tunable& network) const {
  NamedTensors weights = trained.values.tensors;
  if (recipe_.trained != "all" || recipe_.batch_norm != "batch") weights.merge(network.initial_values());
  return weights;
}

Json Tuning::provenance(const TaskData& data) const {
  const Json published = preset_->recipe().to_json();
  const Json used = recipe_.to_json();
  Names changed;
  for (const auto& [key, value] : used.items()) {
    if (value != published[key] && (origin_.find(key) != nullptr || key == "trained")) changed.push_back(key);
  }
  View view = data.view;
  if (data.network->model->fixes_colours())
    std::tie(view.bgr, view.mean, view.deviation) = std::tie(view_->bgr, view_->mean, view_->deviation);
  if (view != view_) changed.emplace_back("view");
  return {
      {"name", preset_->name}, {"source", is_confirmed_ ? preset_->source : "ours"}, {"changed", changed}};
}

}  // namespace reelmark
