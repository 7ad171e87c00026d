#pragma once

#include <optional>
#include <vector>

#include "core/json.hpp"

namespace reelmark {

// What a training run has done so far. It is stored with the weights and with each saved state, and results
// show its JSON under `training`.
struct TrainHistory {
  struct Validation {
    std::size_t epoch = 0;
    double score = 0;
  };

  std::size_t steps = 0;
  std::size_t epoch = 0;       // The epoch whose weights were kept, counted from 1.
  std::vector<double> losses;  // The mean of each epoch. The last is a partial sum until its epoch ends.
  std::vector<Validation> validation;

  // The name of the TrainConfig::best_folder for which every epoch so far has been validated, if there is one.
  std::optional<std::string> best_for;
  std::size_t skipped_steps = 0;     // Steps whose fp16 gradients overflowed.
  std::size_t last_overflow = 0;     // The last of those, counted from 1.
  std::optional<double> loss_scale;  // Empty until it first changes.
  bool is_validating = false;        // The run stopped during validation, which must run again on resume.
};

// This is a stored format. The members from `best_for` on are left out while they have their defaults.
void to_json(Json& json, const TrainHistory& history);
void from_json(const Json& json, TrainHistory& history);

}  // namespace reelmark
