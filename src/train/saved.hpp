#pragma once

#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/dist/group.hpp"

// Trained weights and training states on disk: safetensors files with a format number, a history and a
// checksum in their metadata.
namespace reelmark::train {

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

  // The name of the TrainConfig::best_folder for which every epoch so far has been validated, if any.
  std::optional<std::string> best_for;
  std::size_t skipped_steps = 0;     // Steps whose fp16 gradients overflowed.
  std::size_t last_overflow = 0;     // The last of those, counted from 1.
  std::optional<double> loss_scale;  // Empty until it first changes.
  bool is_validating = false;        // The run stopped during validation, which must run again on resume.
};

// This is a stored format. The members from `best_for` on are left out while they have their defaults.
void to_json(Json& json, const TrainHistory& history);
void from_json(const Json& json, TrainHistory& history);

struct TrainedWeights {
  nn::SavedValues values;
  TrainHistory history;
};

void save_checked(const std::filesystem::path& file, TrainedWeights content);
// Empty if the file is missing or damaged. Throws InputError if a later release wrote it.
std::optional<TrainedWeights> load_checked(const std::filesystem::path& file);
inline bool is_valid_training(const std::filesystem::path& file) { return load_checked(file).has_value(); }

std::filesystem::path trained_file(const std::filesystem::path& folder);
// Empty if training has not finished, or its file is damaged.
std::optional<TrainedWeights> read_trained(const std::filesystem::path& folder);
// Collective. Only the root looks, so that all ranks agree on whether to train.
bool is_trained(const std::filesystem::path& folder, const Group& group);
// For use after training. Throws CacheLoss if the weights have gone missing since.
TrainedWeights require_trained(const std::filesystem::path& folder);

}  // namespace reelmark::train
