#pragma once

#include <functional>
#include <memory>
#include <span>

#include "dist/placement.hpp"
#include "data/dataset.hpp"
#include "metrics/metrics.hpp"
#include "core/hash.hpp"
#include "core/matrix.hpp"
#include "video/frame_times.hpp"
#include "video/view.hpp"

namespace reelmark {

class RequestRunner;
struct Endpoint;
struct Network;
struct Request;
struct TaskStage;
struct TrackedVideos;
struct Tracking;
struct VideoLength;
struct VideoSource;

// A dataset's features from one model. Videos are numbered as in the dataset.
struct TaskData {
  const Dataset* dataset = nullptr;
  std::function<bool(std::size_t)> failed;
  double max_failed = 0;  // The share of a split that may fail.
  // For a video that turns out bad in learn() or run(), from any thread. The task then throws, and is run
  // again without the video.
  std::function<void(std::size_t video, const std::string& cause)> note_bad;
  // One vector for each video: the mean over its views.
  std::function<std::shared_ptr<const Matrix>(const std::vector<std::size_t>&)> features;
  // These two, where the task's needs() ask for them.
  std::function<std::shared_ptr<const Steps>(const std::vector<std::size_t>&)> steps;
  const TrackedVideos* tracked = nullptr;

  // These four, where they ask for pixels.
  const Network* network = nullptr;
  View view;
  std::function<VideoSource(std::size_t)> source;
  const std::vector<VideoLength>* lengths = nullptr;

  // These three, for a task that asks questions. The first is the row's model, if a server runs it.
  const Endpoint* endpoint = nullptr;
  RequestRunner* questioner = nullptr;
  bool allows_damage = false;

  // In a shortcut audit, how the scored frames are altered. features() and steps() then give a video's
  // altered ones under its number plus the number of videos.
  std::optional<View::Order> order;

  // For what a task stores.
  std::function<Digest(std::size_t)> identity;  // Of a video's content.
  std::string name;                             // Of the row, as a relative path: evaluation/model/dataset.
  Json recipe;                                  // All else that decides the features.
  std::filesystem::path cache;
  std::filesystem::path out;
  double save_seconds = 60;

  // A trained head may use a GPU's tensor cores, unless the model says that its precision is fp32.
  bool allows_tf32() const { return !recipe.contains("precision") || recipe["precision"] != "fp32"; }

  std::vector<std::size_t> without_failed(std::vector<std::size_t> videos) const {
    std::erase_if(videos, failed);
    return videos;
  }
};

struct Scores {
  std::vector<Metric> metrics;
  Json chosen = Json::object();
  Json outcomes;
  Json details = Json::object();  // Further fields of the result's row.
};

// What a task wants beyond one feature for each video.
struct Needs {
  bool steps = false;
  // With this its features are the probabilities of the checkpoint's own classifier.
  bool classifier = false;
  std::shared_ptr<const Tracking> tracking;  // With this it gets videos and their tracks, and no features.
  bool point_tokens = false;                 // Whether it will want the tokens of every tracked point.
  bool pixels = false;                       // With this it gets the network and the videos, and no features.
  std::optional<View> view;                  // In place of the architecture's default.
  bool any_family = false;         // With pixels: the network need not be one that can be finetuned.
  bool surveyed = true;            // With pixels: it gets the videos' lengths, from a trial decode.
  bool endpoint = false;           // It takes the models that a server runs, and no others.
  std::vector<Setting> consulted;  // The names of models that it asks, and that get no row of their own.
  // If set, it takes no model, and its rows go by this name. It then opens videos only if it asks for pixels.
  std::string baseline;
  std::optional<Timing> timing;  // Where its choice of frames is not that of its view.
};

// What a task has yet to spend, beyond its features.
struct CostEstimate {
  double flops = 0;
  double bytes = 0;  // On disk, at the most.
  bool cached = false;
};

// One evaluation protocol, at one point of a sweep.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // Called once, before the rest. Reads the files that the settings name, which the constructor does not.
  virtual void open(const Dataset& /*dataset*/) {}
  // Called once, after open(), if it needs pixels or a classifier: each model then has a task of its own.
  virtual void adopt(const Network& /*network*/) {}
  virtual Needs needs() const { return {}; }
  // Called once, after open(), with a model for each of needs().consulted.
  virtual void consult(std::span<const Endpoint* const> /*models*/) {}
  // Throws InputError if it cannot work with this network in this view.
  virtual void check(const Network& /*network*/, const View& /*view*/) const {}

  // What was asked for, defaults included.
  virtual Json settings() const = 0;
  virtual std::string primary_metric() const { return "accuracy"; }
  // The videos whose features it needs. Throws InputError if the dataset cannot serve.
  virtual std::vector<std::size_t> videos(const Dataset& dataset) const = 0;
  virtual Json counts(const TaskData& data) const = 0;
  // Reads no features. Empty if it is not worth reckoning.
  virtual std::optional<CostEstimate> effort(const TaskData& /*data*/) const { return {}; }
  // The content of the files that its settings name, after open().
  virtual Digest inputs() const { return {}; }
  // If it needs the videos' lengths: why one does not fit its annotations, which makes it a bad video.
  virtual std::optional<std::string> mismatch(const TaskData& /*data*/, std::size_t /*video*/) const {
    return {};
  }
  // What it asks first. All tasks' requests go out together, so that a video is decoded once.
  virtual std::vector<Request> requests(const TaskData& data) const;
  // Called on every rank once they are answered, and before stages().
  virtual void hear(const TaskData& /*data*/) {}
  // What all ranks work out and cache for it, video by video, before anything is learned or scored.
  virtual std::vector<TaskStage> stages(const TaskData& data, const Cluster& cluster) const;
  // For `extract`: writes what the stages gave as a feature file. False if that makes no sense.
  virtual bool export_stages(const TaskData& /*data*/, const std::filesystem::path& /*file*/) const {
    return false;
  }
  // What it must learn before run(), or null. Tasks that give the same for the same data share it.
  virtual Json training_key() const { return {}; }
  // Collective, on a group of `ranks_per_training` ranks. Leaves what it learns in the cache.
  virtual void learn(const TaskData& /*data*/, const Cluster& /*cluster*/) const {}
  // Collective. The scores are on the group's root.
  virtual Scores run(const TaskData& data, const Cluster& cluster) const = 0;
};

struct TaskKind {
  // What a shortcut audit alters.
  enum class Audit : std::uint8_t { impossible, test_split, queries };

  std::string name;
  Names keys;
  bool trains = false;  // Then it runs on a group of `ranks_per_training` ranks, and otherwise on all.
  std::unique_ptr<Task> (*make)(const Setting& settings, std::uint64_t seed);
  Names lists;    // The keys whose lists are not sweeps.
  Names formats;  // Those of the datasets that it takes. If empty, all that give videos labels.
  Audit audit = Audit::impossible;
  // Which key to change if a GPU runs out of memory, and a smaller batch cannot help.
  std::string memory_advice;
};

const std::vector<TaskKind>& task_kinds();

TaskKind classify_task();
TaskKind linear_task();
TaskKind few_shot_task();
TaskKind finetune_task();
TaskKind augmented_linear_task();
TaskKind arrow_of_time_task();
TaskKind retrieval_task();
TaskKind knn_task();
TaskKind action_detection_task();
TaskKind repetition_count_task();
TaskKind action_localisation_task();
TaskKind sound_localisation_task();
TaskKind object_tracking_task();
TaskKind point_tracking_task();
TaskKind mc_question_task();
TaskKind grounded_question_task();
TaskKind benchcheck_task();
TaskKind hard_set_task();

// Whether so many failures are more than `max_failed` allows.
inline bool is_over(std::size_t failed, std::size_t listed, double max_failed) {
  return failed > 0 && static_cast<double>(failed) / static_cast<double>(listed) > max_failed;
}

// `listed`, `failed` and `scored`.
Json count_videos(const TaskData& data, const std::vector<std::size_t>& listed);

// The videos of each class, in the order given.
std::vector<std::vector<std::size_t>> by_class(const Dataset& dataset, std::span<const std::size_t> videos);

// Says why a dataset has no labelled video in a split.
std::string lack_of_videos(const Dataset& dataset, std::string_view split);

}  // namespace reelmark
