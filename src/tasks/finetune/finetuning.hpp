#pragma once

#include "models/tunable.hpp"
#include "train/augment/augmentation.hpp"
#include "train/loop.hpp"

namespace reelmark::tasks {

// How a backbone and a linear head are trained together. read() describes the members.
struct Recipe {
  std::string optimiser = "adam";
  double learning_rate = 1e-4;
  std::size_t rate_batch = 0;  // The batch size that the learning rates are given for, or 0 for any.
  double momentum = 0;
  double weight_decay = 0;
  std::string undecayed = "none";
  double layer_decay = 1;

  std::size_t epochs = 1;
  std::string schedule = "steps";
  std::vector<double> milestones;
  double step_decay = 0.3;
  double warmup_epochs = 0;
  double warmup_rate = 0;
  double final_rate = 0;

  std::size_t batch_size = 32;
  std::size_t micro_batch = 4;
  std::size_t clips_per_epoch = 1;
  std::size_t repeats = 1;

  std::string trained = "all";
  std::string batch_norm = "batch";
  std::size_t precise_norm_batches = 0;
  double drop_path = 0;
  double dropout = 0;
  double smoothing = 0;
  double head_std = 0;  // With 0 the head is initialised as PyTorch's linear layers are.
  Augmentation augment;

  // Reads the keys, with the present values as defaults. Changing `epochs` scales the milestones and the
  // warm-up. The job may not set the keys in `fixed`. If `augment_keys` is not empty, it may set only those
  // augmentations.
  void read(const Options& options, const Names& fixed = {}, const Names& augment_keys = {});
  // Like read(), but rejects any other key in the table.
  void apply(const Setting& table);
  Json to_json() const;

  double lr(std::size_t step, std::size_t steps_per_epoch) const;

  // A step's batch is cut into this many equal micro-batches, whatever the number of ranks.
  std::size_t micro_batches() const { return (batch_size + micro_batch - 1) / micro_batch; }
  std::size_t micro_batch_begin(std::size_t index) const { return index * batch_size / micro_batches(); }
  std::vector<std::size_t> own_micro_batches(const Group& group) const;
};

struct Finetuning {
  Recipe recipe;
  const Tunable* network = nullptr;
  std::int64_t classes = 0;
  bool multi_label = false;
  at::ScalarType type = at::kFloat;
  std::uint64_t seed = 0;

  // Gives clips on the rank's first device. It is called for the rank's own micro-batches, in order.
  std::function<LabelledClips(std::size_t step, std::size_t micro_batch)> clips;
  // Replaces `clips` for a head that does more than classify, and gives a micro-batch's mean loss.
  std::function<at::Tensor(const nn::Context& context, std::size_t step, std::size_t micro_batch)> loss;
  // Collective, and given all the weights. Without it the last epoch is kept.
  std::function<double(const nn::NamedTensors&)> validate;
};

// The head as it starts, which depends on nothing but the recipe, the sizes and the seed.
nn::NamedTensors fresh_head(const Finetuning& finetuning);

// The linear head's outputs. Dropout needs the context's drawer.
at::Tensor head_outputs(const Tunable& network, const nn::Context& context, at::Tensor features,
                        double dropout);

// Collective. `config` must give the name, the steps of an epoch, and where and when to save. Only the
// weights that training changes are saved.
void finetune(const Finetuning& finetuning, TrainConfig config, const TensorSum& sum, const Cluster& cluster);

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
