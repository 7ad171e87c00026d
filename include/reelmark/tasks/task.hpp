#pragma once

#include "reelmark/core/options.hpp"
#include "reelmark/engine/graph.hpp"
#include "reelmark/metrics/metrics.hpp"

namespace reelmark::tasks {

// Which of a job's models and datasets suit a task. By default it gets a row for each model with weights, or
// one row on a feature file.
struct Needs {
  // If set, the task takes no model, and its rows have this name in place of one.
  std::string baseline;
  bool served = false;  // It takes the models that a server runs, and no others.
  bool videos = false;  // A feature file will not do.
  // A task with `videos` runs the network itself. Unless this is set, it takes no model with a `layer` or a
  // `pooling`, which it would ignore.
  bool heeds_layer = false;
  // Says why it cannot use some weights, as a sentence that follows `subject`. Empty if it can.
  std::function<std::string(const Network&)> why_unsuited;
  std::string subject;  // By default, the task's name.

  // `reelmark extract` exports features with steps for it, and passes it over if it asks served models.
  bool steps = false;
  bool asks = false;
};

// What a task will do with a dataset, whichever the model.
struct Evaluation {
  // The ranks on which score() is called: the root alone, a group of `ranks_per_training`, or all.
  enum class Ranks : std::uint8_t { root, group, all };

  VideoLists videos;
  std::string primary_metric = "accuracy";
  Ranks ranks = Ranks::root;
  // Whether the test videos serve as each other's examples, which changes what counts as a leak.
  bool in_episodes = false;
  // Replaces count_videos() as the row's `counts`.
  std::function<Json(const Graph&)> counts;
};

struct Scores {
  std::vector<Metric> metrics;
  Json chosen = Json::object();   // What a search or a training settled on.
  Json outcomes;                  // For each video or episode, so that two models can be compared pairwise.
  Json details = Json::object();  // Further fields of the row.
  Json counts;                    // Replaces the row's, if only scoring can tell them.
  bool is_partial = false;        // Something other than a bad video was left out.
};

// One evaluation protocol, for one row of the results. The constructor reads the options and opens no file.
// The row's `settings` are the values that the options record, and they are part of its key in the cache.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // May be called before open(), which can refine it.
  virtual Needs needs() const { return {}; }
  // Chooses the videos. Throws InputError if the dataset cannot serve.
  virtual Evaluation open(const Dataset& dataset) = 0;
  // Declares the work. The graph lives as long as the task. Throws InputError if the model cannot serve.
  virtual void plan(Graph& graph) = 0;
  // Called once the graph's nodes have run. It is collective, and only the root's scores count.
  virtual Scores score(const Graph& graph, const Cluster& cluster) const = 0;
};

// One value of an evaluation's `task`.
struct TaskKind {
  Schema schema() const { return Options::describe(make); }

  std::string name;
  std::string summary;  // One sentence, for the manual.
  std::function<std::unique_ptr<Task>(const Options&)> make;
  Names formats;           // Those of the datasets that it takes. If empty, all that give videos labels.
  bool can_audit = false;  // Whether `shortcuts = true` may alter its test videos.
  // Which key to change if a GPU runs out of memory and a smaller batch cannot help.
  std::string memory_advice;
};

template <class Kind>
std::unique_ptr<Task> make_task(const Options& options) {
  return std::make_unique<Kind>(options);
}

const std::vector<TaskKind>& task_kinds();
// Call it before a job is read. Throws if the name is taken.
void register_task(TaskKind kind);

// The test videos that are `listed`, `failed` and `scored`, and what is left to train on if the row trains.
Json count_videos(const Graph& graph);

}  // namespace reelmark::tasks
