#pragma once

#include "tasks/finetune/presets.hpp"
#include "tasks/task.hpp"

namespace reelmark {

class Model;

// An evaluation's recipe, and the way from it to trained weights, for every task that trains on pixels.
class Tuning {
 public:
  // Reads `recipe`, which names one of `presets`, `precision` and the recipe's own keys.
  Tuning(const Setting& settings, std::uint64_t seed, const std::vector<Preset>& presets);

  static constexpr const char* memory_advice =
      "lower the evaluation's micro_batch, or --threads if training had finished";

  // The recipe's keys, less those that mean nothing to a task, with `others`.
  static Names keys_with(Names others, const Names& unused = {});

  // The one that the evaluation names, or else `usual`.
  const Preset& preset_or(const Preset* usual) const { return *(preset_ != nullptr ? preset_ : usual); }
  // `start` is the preset's recipe as the task has it. `is_confirmed` if its source has this very experiment.
  void adopt(const Preset& preset, Recipe start, const Model& model, bool is_confirmed);

  const Recipe& recipe() const { return recipe_; }
  const std::optional<View>& view() const { return view_; }
  // With `others` after the recipe's name.
  Json settings(const Json& others) const;
  std::string precision_on(const TaskData& data) const;
  at::ScalarType type_on(const TaskData& data) const;
  std::size_t batch_size(std::size_t items) const;

  // Of the trained weights. `lesson` is what else decides them.
  std::filesystem::path folder(const TaskData& data, const Json& training_key) const;
  // For the key of a test's cached scores: the network, and the test's precision if training had another.
  Json tested_network(const TaskData& data) const;
  // `trained` and `tested` count inputs of the view.
  CostEstimate effort(const TaskData& data, const std::filesystem::path& folder, std::size_t trained,
                std::size_t tested) const;

  struct Outcome {
    NamedTensors weights;  // All of them, on the CPU.
    std::string key;       // Stands for the weights.
    Json chosen;
    Json details;
  };

  // It has the recipe, the network, the type and the seed, and the course has its name and folder.
  using Train = std::function<void(Finetuning& finetuning, TrainConfig& config)>;
  // Collective. Calls `train` unless the folder has the weights, and writes them under OUT/weights.
  // `items` is how many things an epoch draws from, and `outputs` names the head's.
  Outcome provide(const TaskData& data, const Cluster& cluster, const Tunable& network,
                  const std::filesystem::path& folder, std::size_t items, const Names& outputs,
                  const std::string& select, const Train& train) const;

  // Whether a row that scores the last epoch also gives the best on the test split, as the recipe's source
  // does. Its course then needs a `best_folder`, which is the folder of select = "test".
  bool gives_best_epoch(const std::string& select) const;
  // Collective. Has `test` score the weights in that folder, and puts what it finds beside the row's own.
  void add_best_epoch(Scores& scores, const TaskData& data, const Cluster& cluster, const Tunable& network,
                      const std::filesystem::path& best_folder,
                      const std::function<Scores(const Outcome&)>& test) const;

 private:
  NamedTensors all_weights(const TrainedWeights& trained, const Tunable& network) const;
  // Whose recipe it is, and where this run departs from it.
  Json provenance(const TaskData& data) const;

  Setting origin_;
  std::uint64_t seed_;
  std::string precision_;
  std::optional<bool> best_epoch_;  // Unset, it follows the recipe.
  const Preset* preset_ = nullptr;
  bool is_confirmed_ = false;
  Recipe recipe_;
  std::optional<View> view_;
};

}  // namespace reelmark
