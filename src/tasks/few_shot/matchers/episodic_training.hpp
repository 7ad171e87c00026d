#pragma once

#include "nn/weight_list.hpp"
#include "tasks/few_shot/matcher.hpp"
#include "train/loop.hpp"

namespace reelmark::tasks {

// Loads a matcher's weights from a file, or trains them on classes that it is not tested on.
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

  EpisodicTraining(const Options& options, Recipe defaults);

  // Throws InputError if what it learns from, or has learnt from, overlaps what is tested.
  VideoLists open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed);

  // Declares the training, unless the weights come from a file. `video_key` stands for a video's inputs.
  // `train` gets a config that lacks only the name, the steps, the optimiser and the learning rate.
  void plan(Graph& graph, std::function<Digest(std::size_t)> video_key,
            std::function<void(TrainConfig, const Cluster&)> train);

  const Recipe& recipe() const { return recipe_; }
  std::uint64_t seed() const { return seed_; }
  // The published split that the dataset is or resembles. May be empty.
  const std::string& published() const { return published_; }
  const std::optional<nn::Checkpoint>& checkpoint() const { return checkpoint_; }

  EpisodeSet training_episodes(const Graph& graph, std::size_t count) const;
  // Empty if nothing is validated.
  std::optional<EpisodeSet> validation_episodes(const Graph& graph, std::size_t shots) const;

  struct Weights {
    nn::Checkpoint checkpoint;
    Digest digest;
    Json chosen = Json::object();
    Json details = Json::object();
  };
  // Those that were loaded, or those that were trained, which the root copies to the output folder.
  Weights weights(const Graph& graph, const Cluster& cluster) const;

 private:
  EpisodeSet episodes_of(const Graph& graph, Split split, EpisodeShape shape, std::size_t count) const;

  Options options_;
  std::optional<Setting> weights_file_;
  std::optional<Setting> trained_on_;
  Recipe recipe_;
  std::uint64_t seed_ = 0;
  std::string published_;
  bool is_exactly_published_ = false;
  std::filesystem::path folder_;
  std::optional<nn::Checkpoint> checkpoint_;
  Digest checkpoint_digest_;
};

// The accuracy, on the root.
double validation_accuracy(const Matcher& matcher, const EpisodeContext& context);

}  // namespace reelmark::tasks
