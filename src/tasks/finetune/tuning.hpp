#pragma once

#include "reelmark/engine/module.hpp"
#include "tasks/common.hpp"
#include "tasks/finetune/finetuning.hpp"
#include "tasks/finetune/reduced_copies.hpp"

namespace reelmark::tasks {

// A task that trains a backbone and a head on pixels. This class holds the recipe, declares the training and
// the tests, and reports on them. A derived class says what is learned and how it is tested.
class TuningTask : public Task {
 public:
  static constexpr const char* memory_advice =
      "lower the evaluation's micro_batch, or --threads if training had finished";

  Needs needs() const final;
  Scores score(const Graph& graph, const Cluster& cluster) const final;

 protected:
  // What a run has to do. `trained` and `tested` count the network's inputs.
  struct Workload {
    std::size_t items = 0;  // The things that an epoch draws from.
    std::size_t trained = 0;
    std::size_t tested = 0;
  };

  struct TunedWeights {
    std::string key;                         // Stands for the weights.
    std::function<nn::NamedTensors()> read;  // All of them, on the CPU.
  };

  // Reads `recipe`. `family` is the `task` of the recipes that it may name. The derived constructor reads its
  // own options and then calls read_recipe_keys(), which is the order that the settings have.
  TuningTask(const Options& options, std::string family);
  // Reads `select` and `best_epoch`.
  void read_select(const Names& allowed, const std::string& help);
  // The job may not set the keys in `fixed`, nor any augmentation but `augment` unless that is empty.
  void read_recipe_keys(Names fixed = {}, Names augment = {});
  // Reads `reduced_copies`. A task that does not call this trains on the originals.
  void read_reduced_copies();

  // The recipe that the evaluation names, or else this shipped one.
  NamedRecipe recipe_or(const std::string& default_name) const;
  // Applies the evaluation's keys to `start`, which is the named recipe as the task has it, and declares the
  // nodes. `is_published` says whether the recipe's source has this very experiment.
  void plan_with(Graph& graph, NamedRecipe named, Recipe start, bool is_published,
                 std::optional<Timing> timing = {});

  // Whether the head reads the network's features at each place in the frame.
  virtual bool needs_feature_maps() const { return false; }
  // Everything that decides the weights, beyond the recipe, the network and the seed.
  virtual Json training_key(const Graph& graph, const std::string& select) const = 0;
  virtual Workload workload(const Graph& graph) const = 0;
  // Collective. Gives `finetuning` its data and its validation, and `config` its steps, and calls finetune().
  virtual void train(const Graph& graph, Finetuning& finetuning, TrainConfig& config,
                     const Cluster& cluster) const = 0;
  // Declares the test of some weights, once for each order of frames.
  virtual std::vector<Arrays> test(Graph& graph, const TunedWeights& weights,
                                   std::span<const View::Order> orders) = 0;
  virtual Scores score_test(const Graph& graph, const Arrays& outputs, const Cluster& cluster) const = 0;

  // A row that scores the last epoch also gives the best on the test split, if the recipe's source does.
  bool gives_best_epoch() const;
  // The split that chooses an epoch, or "last".
  std::string validated_on() const { return gives_best_epoch() ? "test" : select_; }
  std::string training_precision(const Graph& graph) const;
  // For the key of a test's cached outputs: the network, and the test's precision if training had another.
  Json tested_network(const Graph& graph) const;

  // Loads the finetuned network as a user's checkpoint would be, frozen. `forward` gets its logits.
  using Logits = std::function<at::Tensor(const nn::Pixels&)>;
  std::shared_ptr<const Module> tuned_module(
      const Graph& graph, const std::function<nn::NamedTensors()>& weights,
      const std::function<std::vector<at::Tensor>(const Logits&, const Batch&)>& forward) const;
  static Module tuned_module(const Graph& graph, std::function<Forward(c10::Device)> load);

  Options options_;
  std::string select_ = "last";
  Recipe recipe_;
  // The derived class sets `outputs_`, and may set `make_tunable_`, before it calls plan_with().
  std::function<Tunable(const View&)> make_tunable_;
  Names outputs_;  // The names of the head's outputs.
  Tunable tunable_;
  ReducedCopies copies_;

 private:
  // What a training's key says that it has read. It is unstated where that is the originals and nothing else
  // was possible: if no video is large enough for a copy, if the task takes none, or before there were
  // copies.
  enum class Frames : std::uint8_t { unstated, originals, copies };

  void require_trainable(const Graph& graph) const;
  std::filesystem::path folder(const Graph& graph, const std::string& select, Frames frames) const;
  Frames likely_frames(const Graph& graph) const;
  void settle_frames(Graph& graph, const Cluster& cluster);
  TrainingJob describe_training(const Graph& graph);
  TunedWeights weights_in(const std::filesystem::path& folder, const Group& group) const;
  void declare_tests(Graph& graph, const Cluster& cluster);
  std::size_t batch_size(const Graph& graph) const;
  Json provenance(const Graph& graph) const;

  std::string family_;
  std::optional<Setting> choice_;
  std::optional<bool> best_epoch_;  // If empty, it follows the recipe.
  bool takes_copies_ = false;
  std::optional<bool> wants_copies_;  // If the job says.
  std::optional<Frames> frames_;      // Once the nodes run.
  Names fixed_keys_;
  Names augment_keys_;
  std::uint64_t seed_ = 0;
  std::string precision_;
  NamedRecipe named_;
  bool is_published_ = false;
  View recipe_view_;

  std::filesystem::path folder_;
  std::filesystem::path best_folder_;
  std::vector<Arrays> tests_;  // One for each order.
  std::optional<Arrays> best_test_;
};

}  // namespace reelmark::tasks
