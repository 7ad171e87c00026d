#pragma once

#include "tasks/finetune/finetuning.hpp"

// The published recipes.
namespace reelmark {

struct Preset {
  std::string name;
  std::string base;    // The preset that this one changes, if any.
  std::string source;  // Empty for one of our own.
  Names benchmarks;    // Those that the source uses it on.
  std::string keys;    // These two are TOML.
  std::string view;    // It changes the model's own.
  Augmentation (*augmentation)() = nullptr;
  bool scores_best_epoch = false;

  // Whether the source of this one or of its base scores the epoch that did best on the test split.
  bool source_scores_best_epoch() const;
  Recipe recipe() const;
  View view_from(View usual) const;
};

const std::vector<Preset>& presets();

// What `recipe = "auto"` goes by.
struct Occasion {
  std::string benchmark;
  bool multi_label = false;
  bool transformer = false;
  bool linear = false;
  bool from_scratch = false;  // Random weights and the whole training split.
};

const Preset& default_preset(const Occasion& occasion);

}  // namespace reelmark
