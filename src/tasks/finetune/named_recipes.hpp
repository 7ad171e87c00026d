#pragma once

#include "tasks/finetune/finetuning.hpp"

namespace reelmark::tasks {

// A recipe as a file has it. jobs/recipes/README.md describes the files.
struct NamedRecipe {
  // Applies the `[view]` tables of its bases and its own.
  View view_from(View view) const;

  std::string name;
  std::string task;    // finetune, action_detection or repetition_count.
  std::string source;  // Empty for one that nobody has published.
  Names benchmarks;    // Those that the source uses it on.
  // Whether the source scores the epoch that did best on the test split.
  bool scores_best_epoch = false;
  Recipe recipe;
  std::vector<Setting> views;
};

// The shipped recipes for a task.
Names recipe_names(const std::string& task);
NamedRecipe shipped_recipe(const std::string& name);
// `choice` is a shipped recipe's name, or the path of a .toml file. Throws InputError.
NamedRecipe read_recipe(const Setting& choice, const std::string& task);

// What `recipe = "auto"` goes by, in the tasks that classify clips.
struct Experiment {
  std::string benchmark;
  bool multi_label = false;
  bool transformer = false;
  bool linear = false;
  bool from_scratch = false;  // Random weights and the whole training split.
};

std::string default_recipe(const Experiment& experiment);

}  // namespace reelmark::tasks
