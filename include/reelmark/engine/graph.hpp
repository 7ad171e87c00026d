#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "reelmark/core/matrix.hpp"
#include "reelmark/core/setting.hpp"
#include "reelmark/data/dataset.hpp"
#include "reelmark/dist/placement.hpp"
#include "reelmark/store/shard.hpp"
#include "reelmark/video/frame_times.hpp"
#include "reelmark/video/reader.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark {
struct Endpoint;
}

namespace reelmark::engine {

class Runner;
struct Inference;
struct Module;
struct Network;
struct Reply;
struct Request;
struct StageNode;

// Videos, by their numbers in the dataset.
using Videos = std::vector<std::size_t>;
using Modules = std::vector<std::shared_ptr<const Module>>;

// The videos that one row of the results uses.
struct VideoLists {
  Videos train;
  Videos val;
  Videos test;  // Those that are scored.
  Videos all;   // By default, the three lists in that order.

  auto operator<=>(const VideoLists&) const = default;
};

struct Cost {
  double flops = 0;
  double bytes = 0;  // On disk, at most.

  Cost& operator+=(const Cost& more) {
    return *this = {.flops = flops + more.flops, .bytes = bytes + more.bytes};
  }
};

// Work that gives some arrays for each of some items, which the cache keeps. Only the name is required.
struct Stage {
  std::string name;
  // Raise this whenever a change to the code changes the arrays.
  int version = 1;
  // Everything but the item that decides the arrays. By default it is the name, the version, the task
  // with its settings and inputs, and the model with its view.
  Json recipe;
  // The arrays' names, by default the stage's. An item is done once the cache has the last of them.
  Names arrays;
  Names half_arrays;  // Those that an `infer` node stores in fp16. read_halves() reads them.

  // By default the items are the row's videos, and an item's key stands for the video's content.
  std::optional<std::vector<std::size_t>> items;
  std::function<std::size_t(std::size_t item)> video_of;
  std::function<Digest(std::size_t item)> key;

  std::function<Cost(std::size_t item)> cost;  // For `reelmark check`.
  std::string kind = "stages";                 // Its folder in the cache.
  std::string phase = "whole videos";          // What the results' `seconds` call its time.
  bool decodes = true;                         // Whether it opens the videos.
  bool checks_input = false;                   // If set, `reelmark check` runs it too.
};

// The results of a stage, which may be read once the stage has run. The methods are thread-safe.
class Arrays {
 public:
  Arrays() = default;
  explicit Arrays(std::shared_ptr<const StageNode> node) : node_(std::move(node)) {}

  // These read the stage's first array.
  Matrix read(std::size_t item) const;
  std::vector<Matrix> read(std::span<const std::size_t> items) const;
  HalfMatrix read_halves(std::size_t item) const;

  Digest key(std::size_t item) const;
  const Json& recipe() const;
  const std::filesystem::path& folder() const;
  // How many items this run has computed for it.
  std::size_t computed() const;

 private:
  std::shared_ptr<const StageNode> node_;
};

// Weights to be trained, unless the cache has them.
struct TrainingJob {
  std::filesystem::path folder;  // Its name must stand for all that decides the weights.
  std::optional<Cost> cost;
  // Collective, on a group of `ranks_per_training` ranks. It calls run_training() with the folder.
  std::function<void(const Cluster&)> run;
};

// The work behind one row of the results: one task, with one model, on one dataset.
//
// A task declares nodes while the job is planned. The engine then runs every row's nodes in the order of
// their declaration. It does equal work once, shares it out over the ranks, caches it, and leaves out the
// videos that prove bad. Every rank holds the same graphs.
class Graph {
 public:
  struct State;

  explicit Graph(State state);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Declaring nodes.

  // The row will read the model's features, and with `steps` also those at each position in time.
  void need_features(bool steps = false);
  // The row's features will be the probabilities that the checkpoint's own classifier gives.
  void need_probabilities();
  // The row will open the videos. `default_view` replaces the architecture's. `timing` is what its choice of
  // frames depends on, if that is not what the view's does.
  void need_videos(const std::optional<View>& default_view = {}, std::optional<Timing> timing = {});
  // The row will call frame_times(). This decodes each video once, so it also finds bad ones early.
  void need_frame_times();

  // Calls `compute` for each item that the cache lacks, on any rank and thread. It may throw VideoError.
  Arrays map(Stage stage, std::function<VideoArrays(std::size_t item)> compute);
  // The same, for work that runs modules in the middle of an item.
  Arrays map(Stage stage, Modules modules, std::function<VideoArrays(std::size_t item, Runner&)> compute);
  // Runs a module on each item's clips, with decoding and computing overlapped.
  Arrays infer(Stage stage, Inference inference);
  // All rows' requests go out together, so that a video is decoded once.
  void ask(std::function<std::vector<Request>()> requests);
  // Calls `step` on every rank once the nodes before it have run. It may declare nodes, which run next.
  void then(std::function<void(const Cluster&)> step);

  // Trainings and their steps run after all other nodes, and only if the cache lacks the row's scores.
  // `describe` is called again if a video goes bad during training.
  void train(std::function<TrainingJob()> describe);
  void after_training(std::function<void(const Cluster&)> step);

  // Adds a field to recipe().
  void extend_recipe(const std::string& key, Json value);
  // Stands for the content of the files that the task reads. A stage's default recipe takes those that the
  // options name, unless this was called before.
  void set_inputs(const Digest& digest);
  // What stands for a video in the row's hashes, where that is more than its content.
  void set_video_key(std::function<Digest(std::size_t video)> key);
  // `reelmark extract` calls `write`, which returns false if it has nothing to write.
  void set_export(std::function<bool(const std::filesystem::path& file)> write);

  // What the row is about.

  const std::string& name() const;  // evaluation/model/dataset
  const Dataset& dataset() const;
  const Setting& dataset_settings() const;
  const Network& network() const;
  const Endpoint& endpoint() const;
  // Another of the job's served models. Throws InputError if `name` is none.
  const Endpoint& endpoint(const Setting& name) const;
  const View& view() const;
  // All that decides what the model gives for a video, in the row's view or in another.
  Json recipe() const;
  Json recipe_in(const View& view) const;
  bool on_gpu() const;
  // A trained head may use a GPU's tensor cores, unless the model's precision is fp32.
  bool allows_tf32() const;
  // A shortcut audit scores the row once for each of orders(), and order() is the present one.
  const std::vector<View::Order>& orders() const;
  View::Order order() const;

  const std::filesystem::path& cache() const;
  const std::filesystem::path& out() const;
  double save_seconds() const;

  // Its videos. All but listed() are known only once the nodes run.

  const VideoLists& listed() const;
  // The splits, without the videos that have failed.
  Videos train_videos() const { return without_failed(listed().train); }
  Videos val_videos() const { return without_failed(listed().val); }
  Videos test_videos() const { return without_failed(listed().test); }
  Videos without_failed(Videos videos) const;
  bool has_failed(std::size_t video) const;
  double max_failed() const;
  bool allows_damage() const;

  VideoSource source(std::size_t video) const;
  Digest identity(std::size_t video) const;  // Of its content.
  const FrameTimes& frame_times(std::size_t video) const;

  // For a step, on every rank alike.
  void fail_video(std::size_t video, const std::string& cause);
  // For training, on any thread. If `read` throws VideoError, the training starts again without the video.
  void read_video(std::size_t video, const std::function<void()>& read) const;

  // Results.

  // Each video's mean over its views. A shortcut audit alters the videos of the test split, or those from the
  // place `first_altered` on.
  std::shared_ptr<const Matrix> features(const Videos& videos,
                                         std::optional<std::size_t> first_altered = {}) const;
  std::shared_ptr<const Steps> steps(const Videos& videos,
                                     std::optional<std::size_t> first_altered = {}) const;

  std::vector<Reply> replies_to(std::span<const Request> requests) const;
  // Collective. For requests that depend on earlier replies.
  std::vector<Reply> ask_now(std::span<const Request> requests, const Cluster& cluster) const;

  State& state() const { return *state_; }  // For the engine.

 private:
  std::unique_ptr<State> state_;
};

// Whether so many failures are more than `max_failed` allows.
inline bool is_over(std::size_t failed, std::size_t listed, double max_failed) {
  return failed > 0 && static_cast<double>(failed) / static_cast<double>(listed) > max_failed;
}

}  // namespace reelmark::engine
