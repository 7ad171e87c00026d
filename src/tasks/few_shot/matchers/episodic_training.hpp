#pragma once

#include "nn/weight_list.hpp"
#include "tasks/few_shot/matcher.hpp"
#include "train/loop.hpp"

namespace reelmark {

// A setting that names a file, as results show it. Null if there is none.
Json file_name(const Setting* setting);
Digest digest_of_files(const Checkpoint& checkpoint);

// How a matcher comes by its weights: from a file, or by training on classes that it is not tested on.
class EpisodicTraining {
 public:
  struct Recipe {
    std::size_t ways = 5;
    std::size_t shots = 0;  // 0 for as many as are tested.
    std::size_t queries = 0;
    std::size_t epochs = 0;
    std::size_t episodes_per_epoch = 0;  // 0 leaves it to the matcher.
    double learning_rate = 0;
    std::size_t validate_every = 0;
    std::size_t validation_episodes = 2000;
  };

  static Names keys_with(Names own);
  EpisodicTraining(const Setting& settings, Recipe usual);

  // Throws InputError if what it learns from, or has learnt from, overlaps what is tested.
  void open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed);

  Json settings() const;
  const Recipe& recipe() const { return recipe_; }
  std::uint64_t seed() const { return seed_; }
  // The published split that the dataset is or resembles. May be empty.
  const std::string& published() const { return published_; }
  const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }
  std::vector<std::size_t> videos() const;
  // Given the matcher's own settings. Null if the weights are loaded.
  Json training_key(const Json& settings) const;

  EpisodeSet training_episodes(const TaskData& data, std::size_t count) const;
  // With none if nothing is validated.
  std::optional<EpisodeSet> validation_episodes(const TaskData& data, std::size_t shots) const;

  // Collective. Empty if the cache has the weights; the matcher fills in the steps, the optimiser and the
  // rate.
  std::optional<TrainConfig> config(const Json& training_key, const TaskData& data, const Group& group) const;

  struct Weights {
    Checkpoint checkpoint;
    Digest digest;
    Json chosen = Json::object();
    Json details = Json::object();
  };
  // Those that were loaded, or those that were trained, which the root copies to the output folder.
  Weights weights(const Json& training_key, const EpisodeContext& arena) const;

 private:
  EpisodeSet episodes_of(const TaskData& data, Split split, EpisodeShape shape, std::size_t count) const;
  std::filesystem::path folder(const Json& training_key, const TaskData& data) const;

  Setting origin_;
  Recipe recipe_;
  std::size_t asked_shots_;  // Before open() settles them.
  std::uint64_t seed_ = 0;
  std::string published_;
  bool is_exactly_published_ = false;
  std::vector<std::size_t> training_;
  std::vector<std::size_t> validation_;
  std::vector<std::size_t> tested_;
  std::optional<Checkpoint> checkpoint_;
  Digest checkpoint_digest_;
};

// The accuracy, on the root.
double validation_accuracy(const Matcher& matcher, const EpisodeContext& arena);

}  // namespace reelmark
