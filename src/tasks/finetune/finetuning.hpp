#pragma once

#include "models/tunable.hpp"
#include "train/augment/augmentation.hpp"
#include "train/loop.hpp"

namespace reelmark::tasks {

// How a backbone and a linear head are trained together. read() describes the members.
struct Recipe {
  std::string optimiser = "adam";
  double learning_rate = 1e-4;
  std::size_t rate_batch = 0;  // The three rates are for a batch of this size. With 0, for any.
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
  double head_std = 0;  // 0 for the way that PyTorch's layers start.
  Augmentation augment;

  // Reads the keys over these values. Another number of `epochs` moves the milestones and the warm-up with
  // it. The job may not set the keys in `fixed`, nor any augmentation but `augment_keys` unless that is
  // empty.
  void read(const Options& options, const Names& fixed = {}, const Names& augment_keys = {});
  // The same for a table that may hold nothing else.
  void apply(const Setting& table);
  Json to_json() const;

  double lr(std::size_t step, std::size_t steps_per_epoch) const;

  // A step's batch is cut into this many equal passes, whatever the number of ranks.
  std::size_t micro_batches() const { return (batch_size + micro_batch - 1) / micro_batch; }
  std::size_t micro_batch_begin(std::size_t pass) const { return pass * batch_size / micro_batches(); }
  std::vector<std::size_t> own_micro_batches(const Group& group) const;
};

struct Finetuning {
  Recipe recipe;
  const Tunable* network = nullptr;
  std::int64_t classes = 0;
  bool multi_label = false;
  at::ScalarType type = at::kFloat;
  std::uint64_t seed = 0;

  // On the rank's first device. It is asked for the rank's own passes, in order.
  std::function<LabelledClips(std::size_t step, std::size_t pass)> clips;
  // In place of `clips`, for a head that does more than classify them: the mean loss of such a pass.
  std::function<at::Tensor(const nn::Context& forward, std::size_t step, std::size_t pass)> loss;
  // Collective, and given all the weights. Without it the last epoch is kept.
  std::function<double(const nn::NamedTensors&)> validate;
};

// The head as it starts, which depends on nothing but the recipe, the sizes and the seed.
nn::NamedTensors fresh_head(const Finetuning& finetuning);

// The linear head's outputs. Dropout draws from the pass's generator, and needs one.
at::Tensor head_outputs(const Tunable& network, const nn::Context& pass, at::Tensor features, double dropout);

// Collective. Of `config` it needs the name, the steps of an epoch, and where and when to save. What it
// leaves in the folder are the weights that change.
void finetune(const Finetuning& finetuning, TrainConfig config, const TensorSum& sum, const Cluster& cluster);

}  // namespace reelmark::tasks
