#pragma once

#include "reelmark/engine/module.hpp"
#include "tasks/perception/perception_task.hpp"
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark::tasks {

// A value of the key `tracker` that looks at the videos, once it is planned for a row.
struct PlannedTracker {
  std::shared_ptr<const Module> module;
  Digest weights;  // Of any that are not the row's model's.
  std::function<double(std::int64_t frames, std::int64_t targets)> flops;
  std::function<std::unique_ptr<TrackerPass>(const std::vector<TrackPoint>& targets, Runner&)> start;
};

using TrackerPlanner = std::function<PlannedTracker(const Graph&)>;

// A task that follows what is given in one frame through its video, with the `tracker` that is asked for.
class TrackingTask : public PerceptionBenchmark {
 public:
  Needs needs() const override;
  Evaluation open(const Dataset& dataset) override;
  void plan(Graph& graph) override;
  Scores score(const Graph& graph, const Cluster& cluster) const override;

 protected:
  // With `both_ways`, the frames before the given one count too.
  TrackingTask(Benchmark benchmark, const Options& options, const Names& trackers, bool both_ways = false);

  // Returns what stands for the tracker's weights.
  Digest plan_tracker(Graph& graph);
  // Call it after plan_tracker(), once the targets are known.
  void declare_tracks(Graph& graph);

  virtual std::vector<TrackPoint> targets(std::size_t video) const = 0;
  // The questions that are not scored, each as video/id.
  virtual std::set<std::string> unasked() const { return {}; }
  // The video's entry in the submission file, from a track for each of its targets.
  virtual void write(std::ostream& file, std::size_t video, std::span<const Track> tracks) const = 0;

 private:
  std::string name_;
  bool both_ways_;
  double tracking_fps_ = 0;
  Json tracker_settings_;
  TrackerPlanner planner_;  // Null for the static baseline.
  PlannedTracker tracker_;
  Arrays tracks_;
};

// From `first` to the video's last frame, or to the last that is `annotated` if that is later.
std::vector<int> frames_from(int first, const PerceptionVideo& video, std::span<const int> annotated);

// Reads `every_frame`.
bool read_every_frame(const Options& options);

// The members `frame_ids` and `bounding_boxes` of a track in a submission file.
void write_boxes(std::ostream& file, const Track& track, std::span<const int> frames);

}  // namespace reelmark::tasks
