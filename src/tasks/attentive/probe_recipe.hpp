#pragma once

#include "models/attentive.hpp"
#include "reelmark/engine/graph.hpp"
#include "train/augment/augmentation.hpp"

namespace reelmark::tasks {

// One probe of a grid.
struct ProbeRates {
  double learning_rate = 0;
  double weight_decay = 0;

  Json to_json() const { return {{"learning_rate", learning_rate}, {"weight_decay", weight_decay}}; }
};

// How a grid of attentive probes is trained and chosen among. read() describes the members.
struct ProbeRecipe {
  std::string tokens = "cached";
  std::vector<int> layers;  // Empty for the model's own.
  std::int64_t depth = 1;
  std::optional<std::int64_t> heads;
  std::vector<double> learning_rates = {0.003, 0.001, 0.0003};
  std::vector<double> weight_decays = {0.01, 0.4};
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> batch_size;
  double warmup = 0.1;
  std::string select = "validation";
  Augmentation augment;

  // Reads the keys, with the present values as defaults.
  void read(const Options& options);
  Json to_json() const;

  std::vector<ProbeRates> grid() const;
  // Throws InputError if the heads do not divide the width.
  ProbeShape shape(std::int64_t width, std::int64_t classes) const;
  std::size_t batch_size_for(std::size_t videos) const;
  std::size_t epochs_for(std::size_t videos) const;
  // The multiple of the learning rate in a step, which counts from 0.
  double lr_factor(std::size_t step, std::size_t steps) const;
};

// A file of jobs/recipes/attentive, whose README describes them.
struct NamedProbeRecipe {
  static NamedProbeRecipe read(const std::string& name);
  // The one of `base`'s variants that the authors use for a benchmark, or for a probe with so many classes.
  static NamedProbeRecipe variant(const std::string& base, const Graph& graph, const std::string& benchmark,
                                  std::int64_t classes = 0);

  // Empty if it leaves the view alone.
  std::optional<View> view_for(const Model& model) const;
  // Empty for the last layer.
  std::vector<int> layers_for(const Model& model) const;

  std::string name;
  Setting file;  // With its base's keys.
  ProbeRecipe recipe;
};

Names probe_recipe_names();

}  // namespace reelmark::tasks
