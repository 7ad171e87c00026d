#include <fmt/format.h>

#include <numbers>

#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/shipped.hpp"
#include "tasks/finetune/finetuning.hpp"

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

// The order of the keys is that of the settings, which rows' hashes depend on.
void Recipe::read(const Options& options, const Names& fixed, const Names& augment_keys) {
  constexpr double max_count = 100'000;
  const auto is_fixed = [&](const char* key, const Json& value) {
    options.record(key, value);
    return std::ranges::count(fixed, key) > 0;
  };
  const auto choice = [&](const char* key, std::string& value, const Names& allowed, const char* help) {
    value = options.choice(key, value, allowed, help);
  };
  const auto count = [&](const char* key, std::size_t& value, double min, const char* help) {
    if (!is_fixed(key, value)) value = options.integer(key, value, {min, max_count}, help);
  };
  const auto number = [&](const char* key, double& value, double max, const char* help) {
    if (!is_fixed(key, value)) value = options.number(key, value, {0, max}, help);
  };

  choice("optimiser", optimiser, {"adam", "adamw", "sgd"}, "The optimiser. SGD uses Nesterov's momentum.");
  choice("schedule", schedule, {"steps", "cosine"},
         "After the warm-up, the learning rate falls at each milestone, or along a cosine.");
  choice("undecayed", undecayed, {"none", "batch_norm", "vectors"},
         "The weights that get no weight decay. `vectors` means all but the matrices.");
  choice("trained", trained, {"all", "head", "head_and_norm"},
         "The weights that are trained. `head_and_norm` adds the backbone's last norm to the head.");
  choice("batch_norm", batch_norm, {"batch", "frozen"},
         "Whether batch norm uses each micro-batch's statistics in training, or the checkpoint's.");

  const auto epochs_before = static_cast<double>(epochs);
  count("epochs", epochs, 1,
        "How many epochs are trained. Changing it moves the recipe's milestones and warm-up in proportion.");
  const double ratio = static_cast<double>(epochs) / epochs_before;
  warmup_epochs *= ratio;
  for (double& milestone : milestones) milestone *= ratio;

  count("batch_size", batch_size, 1, "The clips in one optimiser step, over all ranks.");
  count("micro_batch", micro_batch, 1,
        "The most clips in one forward pass, before `repeats`. It bounds the memory, and batch norm takes "
        "its statistics from it.");
  count("clips_per_epoch", clips_per_epoch, 1, "How many clips an epoch takes from each training video.");
  count("repeats", repeats, 1, "How many times each decoded clip is augmented and used within its step.");
  count("rate_batch", rate_batch, 0,
        "The batch size that the learning rates are given for. They are scaled to `batch_size`, unless this "
        "is 0.");
  count("precise_norm_batches", precise_norm_batches, 0,
        "After training, batch norm's statistics are computed afresh over this many batches.");
  number("learning_rate", learning_rate, 100, "The learning rate after the warm-up.");
  number("warmup_epochs", warmup_epochs, max_count,
         "The epochs over which the learning rate rises linearly.");
  number("warmup_rate", warmup_rate, 100, "The learning rate at the start of the warm-up.");
  number("final_rate", final_rate, 100, "The learning rate at the end of a cosine schedule.");
  number("step_decay", step_decay, 1, "The factor by which the learning rate falls at each milestone.");
  number("momentum", momentum, 0.999, "SGD's momentum.");
  number("weight_decay", weight_decay, 100, "The weight decay, which AdamW applies apart from the gradient.");
  number("layer_decay", layer_decay, 1,
         "Each layer's learning rate is this factor times that of the layer after it.");
  number("drop_path", drop_path, 0.99,
         "The chance that a transformer's last block is skipped. It rises from 0 at the first block.");
  number("dropout", dropout, 0.99, "The dropout before the head.");
  number("smoothing", smoothing, 1, "The label smoothing.");
  number("head_std", head_std, 100,
         "The standard deviation of the head's initial weights. With 0 they start as PyTorch's linear layers "
         "do.");

  milestones = options.custom(
      {.key = "milestones",
       .help = "The epochs at which the `steps` schedule lowers the learning rate.",
       .values = "A list of numbers",
       .is_list = true},
      milestones, [&](const Setting& given) {
        std::vector<double> listed;
        for (const Setting& each : given.kind == Setting::Kind::list ? given.children : given.items())
          listed.push_back(each.number(0, max_count));
        return listed;
      });
  options.nested("augment", [&](const Options& table) { augment.read(table, augment_keys); });
}

void Recipe::apply(const Setting& table) {
  table.allow_keys(keys_of(Options::describe([](const Options& options) { Recipe().read(options); })));
  read(Options(table));
}

Json Recipe::to_json() const {
  const Options none({});
  Recipe(*this).read(none);
  return none.settings();
}

double Recipe::lr(std::size_t step, std::size_t steps_per_epoch) const {
  const double scale = rate_batch > 0 ? static_cast<double>(batch_size) / static_cast<double>(rate_batch) : 1;
  const auto done = static_cast<double>(step);
  const auto epoch = static_cast<double>(steps_per_epoch);
  const double warmup = warmup_epochs * epoch;
  if (schedule == "cosine") {
    // VideoMAE's warm-up reaches the full lr at its own last step, and SlowFast's at the next.
    if (done < warmup)
      return scale * std::lerp(warmup_rate, learning_rate, std::min(1.0, done / std::max(1.0, warmup - 1)));
    const double angle = std::numbers::pi * (done - warmup) / (static_cast<double>(epochs) * epoch - warmup);
    return scale * std::lerp(final_rate, learning_rate, (1 + std::cos(angle)) / 2);
  }
  const auto passed = std::ranges::count_if(
      milestones, [&](double milestone) { return std::max(done, warmup) >= milestone * epoch; });
  const double full = learning_rate * std::pow(step_decay, passed);
  return scale * (done < warmup ? std::lerp(warmup_rate, full, done / warmup) : full);
}

std::vector<std::size_t> Recipe::own_micro_batches(const Group& group) const {
  std::vector<std::size_t> own;
  for (std::size_t index = group.rank(); index < micro_batches(); index += group.size()) own.push_back(index);
  return own;
}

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
