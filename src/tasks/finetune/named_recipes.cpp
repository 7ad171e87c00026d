#include "tasks/finetune/named_recipes.hpp"

#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/shipped.hpp"

namespace reelmark::tasks {
namespace {

NamedRecipe read_recipe_file(const fs::path& path);

// A recipe's base must be a shipped one, so a user's files cannot form a cycle.
NamedRecipe base_of(const Setting& file) {
  const Setting* base = file.find("base");
  if (base == nullptr) return {.task = file.at("task").text()};
  Names known;
  for (const fs::path& each : files_in(shipped_path("jobs/recipes"), ".toml")) known.push_back(each.stem());
  return shipped_recipe(base->choice(known));
}

NamedRecipe read_recipe_file(const fs::path& path) {
  require_size(path, max_job_bytes);
  const Setting file = parse_toml(read_text(path), path.string(), path.parent_path());
  file.allow_keys({"base", "task", "source", "benchmarks", "scores_best_epoch", "keys", "view"});
  NamedRecipe named = base_of(file);
  named.name = path.stem();
  named.task = file.choice_or("task", named.task, {"finetune", "action_detection", "repetition_count"});
  named.source = file.find("source") != nullptr ? file.at("source").text() : "";
  named.benchmarks.clear();
  if (const Setting* list = file.find("benchmarks"))
    std::ranges::transform(list->items(), std::back_inserter(named.benchmarks), &Setting::text);
  named.scores_best_epoch = file.flag_or("scores_best_epoch", named.scores_best_epoch);
  if (const Setting* keys = file.find("keys")) named.recipe.apply(*keys);
  if (const Setting* view = file.find("view")) {
    view->allow_keys(View::keys());
    named.views.push_back(*view);
  }
  return named;
}

std::string transformer_recipe(const Experiment& experiment, bool large) {
  if (experiment.linear) {
    if (experiment.multi_label) return "sigma_linear_charades";
    return experiment.benchmark == "ssv2" ? "sigma_linear_ssv2" : "sigma_linear";
  }
  if (experiment.multi_label) return "videomae_charades";
  if (experiment.benchmark == "ssv2") return "videomae_ssv2";
  return large ? "videomae_k400" : "videomae_ucf";
}

std::string convolutional_recipe(const Experiment& experiment, bool large) {
  const std::string& benchmark = experiment.benchmark;
  if (experiment.multi_label) return experiment.linear ? "severe_linear_charades" : "severe_charades";
  if (experiment.linear) return large ? "severe_linear_k400" : "severe_linear";
  if (benchmark == "ntu60") return "severe_ntu";
  if (benchmark == "vault" || benchmark == "floor") return "severe_gym_subset";
  if (benchmark == "fx_s1" || benchmark == "ub_s1")
    return experiment.from_scratch ? "severe_gym_set_scratch" : "severe_gym_subset";
  return std::string(large ? "severe_ssv2" : "severe") + (experiment.from_scratch ? "_scratch" : "");
}

}  // namespace

View NamedRecipe::view_from(View view) const {
  for (const Setting& keys : views) view.apply(keys);
  return view;
}

NamedRecipe shipped_recipe(const std::string& name) {
  return read_recipe_file(shipped_path("jobs/recipes/" + name + ".toml"));
}

Names recipe_names(const std::string& task) {
  static const std::map<std::string, Names> by_task = [] {
    std::map<std::string, Names> names;
    for (const fs::path& file : files_in(shipped_path("jobs/recipes"), ".toml"))
      names[read_recipe_file(file).task].push_back(file.stem());
    return names;
  }();
  return by_task.at(task);
}

NamedRecipe read_recipe(const Setting& choice, const std::string& task) {
  if (!choice.text().ends_with(".toml")) return shipped_recipe(choice.choice(recipe_names(task)));
  if (!fs::exists(choice.path())) choice.reject(choice.path().string() + " does not exist");
  NamedRecipe named = read_recipe_file(choice.path());
  if (named.task != task)
    choice.reject(fmt::format("{} is a recipe for {}", choice.path().string(), named.task));
  named.source.clear();  // A copy may have been changed, so its rows do not claim the source's name.
  return named;
}

std::string default_recipe(const Experiment& experiment) {
  const std::string& benchmark = experiment.benchmark;
  const bool large = benchmark == "ssv2" || benchmark == "kinetics400" || benchmark.starts_with("epic100");
  return experiment.transformer ? transformer_recipe(experiment, large)
                                : convolutional_recipe(experiment, large);
}

}  // namespace reelmark::tasks
