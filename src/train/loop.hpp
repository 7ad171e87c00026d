#pragma once

#include <functional>

#include "dist/tensor_sum.hpp"
#include "train/saved.hpp"

// The data-parallel, resumable loop that trains any network.
namespace reelmark::train {

struct Optimiser {
  enum class Kind : std::uint8_t { sgd, adam, adamw };

  Kind kind = Kind::adamw;
  double weight_decay = 0;
  Names undecayed;
  double momentum = 0;   // SGD's Nesterov momentum.
  double clip_norm = 0;  // If set, the gradient's norm is clipped to this.
  double ema_decay = 0;  // If set, the weights that are kept are a moving average over the steps.

  // Each weight's depth in the network, by default 0. Gradients are expected from the deepest first.
  std::map<std::string, int> layers;
  double layer_decay = 1;  // Each layer has the lr of the next deeper one, times this.

  // For weights with their own multiples of the lr and the decay, such as those of a grid that trains
  // together.
  struct Factors {
    double lr = 1;
    double decay = 1;
    auto operator<=>(const Factors&) const = default;
  };
  std::map<std::string, Factors> factors;

  // Batch norm's running statistics, each with the momentum by which a step moves it towards its summed
  // `grad`.
  std::map<std::string, double> statistics;
};

struct TrainConfig {
  std::string name;  // For the log.
  std::size_t epochs = 0;
  std::size_t steps_per_epoch = 1;
  // In epochs. The best validated epoch's weights are kept, or with 0 the last epoch's.
  std::size_t validate_every = 0;
  Optimiser optimiser;
  std::function<double(std::size_t step)> lr;
  bool scales_loss = false;  // For fp16, whose small gradients would vanish. An overflowing step is skipped.
  std::size_t bucket_bytes = std::size_t{25} << 20;

  std::filesystem::path folder;  // Its name must hash everything that decides the weights.
  // If set, the best epoch's weights go here and the last epoch's to `folder`. Its name must hash the
  // validation too. It stays empty if the run resumes from a state that was validated differently.
  std::filesystem::path best_folder;
  double save_seconds = 60;
  std::map<std::string, std::string> texts;  // Stored with the weights.
  // Steps come in groups of this size that may share state in memory, so saving happens only between groups.
  std::size_t steps_per_group = 1;
};

struct Step {
  std::size_t number = 0;
  double loss_scale = 1;  // Multiply the loss by this before the backward pass.
  // May be called before the step's last backward pass, so that each bucket of gradients is summed over
  // the ranks as soon as it is complete. No collective may follow within the step.
  std::function<void()> before_last_backward;
};

// The hooks are collective. A step's batch must depend only on its number.
struct TrainHooks {
  nn::NamedTensors initial;
  // Adds this rank's share of the step's gradient to the weights', and returns its share of the loss.
  std::function<double(const nn::NamedTensors& weights, const Step& step)> backward;
  // Higher is better. Only the root's answer counts.
  std::function<double(const nn::NamedTensors& weights)> validate;
  // If set, may change the weights that were kept before they are saved.
  std::function<void(const nn::NamedTensors& weights)> finish;
};

// Collective. Resumes from the last state saved in the folder, on any number of ranks.
void run_training(const TrainConfig& config, const TrainHooks& hooks, const TensorSum& sum,
                  const Cluster& cluster);

}  // namespace reelmark::train
