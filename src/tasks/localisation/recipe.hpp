#pragma once

#include "models/actionformer.hpp"
#include "reelmark/core/options.hpp"

namespace reelmark::tasks {

// How ActionFormer is trained and read. read() describes the members that are keys.
struct LocalisationRecipe {
  ActionFormer head;
  std::size_t length = 192;
  std::size_t epochs = 5;  // With those of the warm-up.
  double warmup_epochs = 5;
  std::size_t batch_size = 16;
  double learning_rate = 1e-3;
  double weight_decay = 0.05;
  double drop_path = 0.1;
  double ema_decay = 0.999;
  double smoothing = 0;
  double distance_weight = 1;
  double first_positives = 200;  // The initial value of the running mean that divides the loss.

  double nms_sigma = 0;
  std::size_t segments = 0;    // For a video.
  std::size_t candidates = 0;  // For a level.
  double shortest = 0;         // In steps.

  // A file of jobs/recipes/localisation.
  static LocalisationRecipe shipped(const std::string& name);

  // Reads the keys, with the present values as defaults.
  void read(const Options& options);
  // What decides the weights.
  Json training() const;

  double lr(std::size_t step, std::size_t steps_per_epoch) const;
  // The average starts from the random weights, so a short training gets a shorter memory.
  double ema_decay_for(std::size_t steps) const;
};

}  // namespace reelmark::tasks
