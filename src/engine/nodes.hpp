#pragma once

#include <mutex>
#include <variant>

#include "engine/ask/request_runner.hpp"
#include "engine/job_dataset.hpp"
#include "engine/job_model.hpp"
#include "reelmark/core/options.hpp"
#include "reelmark/engine/module.hpp"
#include "store/feature_cache.hpp"
#include "store/feature_export.hpp"

namespace reelmark::engine {

// Why a row has no scores.
struct Failure {
  enum class Kind : std::uint8_t { other, bad_input, cache_loss };

  std::string message;
  Kind kind = Kind::other;
};

// A `map` or an `infer` node.
struct StageNode {
  // Its items, without those whose videos have failed.
  std::vector<std::size_t> items() const;
  std::size_t video_of(std::size_t item) const { return stage.video_of ? stage.video_of(item) : item; }
  Digest key(std::size_t item) const { return stage.key ? stage.key(item) : graph->identity(video_of(item)); }

  Graph* graph = nullptr;
  Stage stage;
  std::filesystem::path folder;
  Modules modules;
  std::function<VideoArrays(std::size_t item, Runner&)> compute;
  std::optional<Inference> inference;
  // Rows share the nodes for features and frame times. A video that fails in one fails for the whole dataset.
  bool is_shared = false;

  std::size_t computed = 0;
  std::string fault;                                  // Why its module is of no use, if that fails alone.
  mutable std::shared_ptr<const FeatureIndex> index;  // Opened at the first read.
};

using StepNode = std::function<void(const Cluster&)>;
using AskNode = std::function<std::vector<Request>()>;
using TrainNode = std::function<TrainingJob()>;
using Node = std::variant<StepNode, std::shared_ptr<StageNode>, AskNode, TrainNode>;

class Extractor;
struct FeatureStore;

// What all the graphs of a job share.
struct Workspace {
  std::filesystem::path cache;
  std::filesystem::path out;
  double shard_seconds = 60;
  int ranks_per_training = 8;
  bool on_gpu = false;
  ExportFormat export_format = ExportFormat::hdf5;
  std::function<const Endpoint&(const Setting& name)> open_endpoint;
  std::shared_ptr<RequestRunner> requests;

  std::map<std::tuple<std::filesystem::path, Names, const VideoLists*>, std::shared_ptr<StageNode>>
      shared_nodes;
  std::map<std::pair<Digest, std::string>, std::shared_ptr<Extractor>>
      extractors;  // By weights and precision.
  std::shared_ptr<FeatureStore> features;
  std::map<std::vector<int>, Group> training_groups;  // This rank's, by the sizes of all the groups.
  bool has_warned_of_idle_gpus = false;
};

struct Graph::State {
  // Sets the view and the recipe.
  void choose_view(const std::optional<View>& task_default);
  // The model's name, or the baseline's, or "features".
  std::string model_name() const;

  bool has_failed(std::size_t video) const;
  // If a split has more bad videos than `max_failed` allows, a sentence that says so.
  std::optional<std::string> excess_of_bad_videos() const;

  Workspace* workspace = nullptr;
  JobDataset* dataset = nullptr;
  const JobModel* model = nullptr;  // Null for a feature file or a baseline.
  std::string baseline;
  const Setting* named_view = nullptr;
  const VideoLists* videos = nullptr;
  Options options{Setting()};
  std::vector<View::Order> orders = {View::Order::forward};

  // What the task declares.
  std::string name;
  View view;
  Json recipe;
  Timing timing = Timing::none;
  bool uses_videos = false;   // Directly, or through their features.
  bool opens_videos = false;  // Directly.
  Digest inputs;
  bool has_used_inputs = false;  // In a stage's recipe.
  std::function<Digest(std::size_t)> video_key;
  std::function<bool(const std::filesystem::path&)> write_export;
  std::map<View::Order, std::shared_ptr<StageNode>> feature_nodes;
  std::filesystem::path exported_tokens;  // Their folder in the cache.
  std::vector<Node> input_nodes;
  std::vector<Node> training_nodes;
  std::vector<Node>* declared_by_step = nullptr;  // While a step runs, its nodes go here.

  // What the run finds.
  View::Order order = View::Order::forward;
  std::map<std::size_t, std::string> failures;    // Videos that only this row cannot use.
  std::map<std::size_t, std::string> unreadable;  // Those that this rank could not read in training.
  std::optional<Failure> failure;
  double seconds = 0;  // Spent on training and testing.
};

// The row's videos for a feature file, from the arrays in a folder of the cache.
FeatureExport export_of(const Graph& graph, const Json& recipe, const std::filesystem::path& folder);

// Fills in a stage's defaults. The node has yet to be declared.
std::shared_ptr<StageNode> make_node(Graph& graph, Stage stage);
// Declares the node, or an equal one that another row has declared, and returns that.
std::shared_ptr<StageNode> declare_shared(Graph& graph, std::shared_ptr<StageNode> node);

}  // namespace reelmark::engine
