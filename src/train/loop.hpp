#pragma once

#include <functional>

#include "dist/tensor_sum.hpp"
#include "train/saved.hpp"

// The data-parallel, resumable loop that trains any network.
namespace reelmark {

struct Optimiser {
  enum class Kind : std::uint8_t { sgd, adam, adamw };

  Kind kind = Kind::adamw;
  double weight_decay = 0;
  Names undecayed;
  double momentum = 0;   // Of SGD, in Nesterov's form.
  double clip_norm = 0;  // If set, a gradient that is longer is scaled down to this.
  double ema_decay = 0;  // If set, the weights that are kept are a moving average over the steps.

  // Each weight's depth in the network, by default 0. Gradients are expected from the deepest first.
  std::map<std::string, int> layers;
  double layer_decay = 1;  // The rate's factor for each layer before the deepest.

  // These are not trained. A step moves each a tenth of the way to the sum of what is added to its gradient.
  Names statistics;
};

struct TrainConfig {
  std::string name;  // For the log.
  std::size_t epochs = 0;
  std::size_t steps_per_epoch = 1;
  // In epochs. With 0 the last epoch's weights are kept, and otherwise the best.
  std::size_t validate_every = 0;
  Optimiser optimiser;
  std::function<double(std::size_t step)> rate;
  bool scales_loss =
      false;  // For fp16, whose small gradients would vanish. A step that overflows is skipped.
  std::size_t bucket_bytes = std::size_t{25} << 20;

  std::filesystem::path folder;  // Its name must stand for all that decides the weights.
  // If set, the best epoch's weights go here, and `folder` gets the last's. This name must also stand for
  // the validation. It is left empty by a course that resumes from a state which was validated otherwise.
  std::filesystem::path best_folder;
  double save_seconds = 60;
  std::map<std::string, std::string> texts;  // Stored with the weights.
  // So many steps in a row may hand something on in memory, and no state is saved among them.
  std::size_t steps_together = 1;
};

struct Step {
  std::size_t number = 0;
  double loss_scale = 1;  // To multiply the loss by before the backward pass.
  // May be called before the step's last backward pass, so that each bucket of gradients is summed over
  // the ranks as soon as it is complete. No collective may follow within the step.
  std::function<void()> last_pass_follows;
};

// The functions are collective. A step's batch must depend only on its number.
struct TrainHooks {
  NamedTensors initial;
  // Adds this rank's share of the step's gradient to the weights', and returns its share of the loss.
  std::function<double(const NamedTensors& weights, const Step& step)> backward;
  // Higher is better. Only the root's answer counts.
  std::function<double(const NamedTensors& weights)> validate;
  // If set, may change the weights that were kept before they are saved.
  std::function<void(const NamedTensors& weights)> finish;
};

// Collective. Goes on from the last state saved in the folder, on any number of ranks.
void train(const TrainConfig& config, const TrainHooks& hooks, const TensorSum& sum, const Cluster& cluster);

}  // namespace reelmark
