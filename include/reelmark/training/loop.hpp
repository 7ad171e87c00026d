#pragma once

#include <functional>

#include "reelmark/cluster/tensor_sum.hpp"
#include "reelmark/weights/checkpoint.hpp"

// The data-parallel, resumable loop that trains any network.
namespace reelmark {

struct Optimiser {
  enum class Kind : std::uint8_t { sgd, adamw };

  Kind kind = Kind::adamw;
  double weight_decay = 0;  // AdamW's.
  Names undecayed;
};

struct Course {
  std::string name;  // For the log.
  std::size_t epochs = 0;
  std::size_t steps_per_epoch = 1;
  std::size_t validate_every =
      0;  // In epochs. With 0 the last epoch's weights are kept, and otherwise the best.
  Optimiser optimiser;
  std::function<double(std::size_t epoch)> rate;

  std::filesystem::path folder;  // Its name must stand for all that decides the weights.
  double save_seconds = 60;
  std::map<std::string, std::string> texts;  // Stored with the weights.
};

// Both functions are collective. A step's batch must depend only on its number.
struct Learner {
  NamedTensors initial;
  // Adds this rank's share of the step's gradient to the weights', and returns its share of the loss.
  std::function<double(const NamedTensors& weights, std::size_t step)> backward;
  // Higher is better. Only the root's answer counts.
  std::function<double(const NamedTensors& weights)> validate;
};

// Collective. Goes on from the last state saved in the folder, on any number of ranks.
void train(const Course& course, const Learner& learner, const TensorSum& sum, const Cluster& cluster);

std::filesystem::path trained_file(const std::filesystem::path& folder);

struct Trained {
  SavedValues values;
  Json history;  // The `epoch` that was kept, the `losses` of all, and any `validation` scores.
};

// Empty if the course has not been finished, or its file is damaged.
std::optional<Trained> read_trained(const std::filesystem::path& folder);

}  // namespace reelmark
