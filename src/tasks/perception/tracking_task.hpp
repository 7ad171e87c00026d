#pragma once

#include "tasks/perception/perception_task.hpp"
#include "tasks/perception/tracker.hpp"

namespace reelmark {

// A task that follows what is given in one frame through its video, with the `tracker` that is asked for.
class TrackingTask : public PerceptionBenchmark {
 public:
  static Names keys_with(Names own);

  void open(const Dataset& dataset) override;
  Needs needs() const override;
  void check(const Network& network, const View& view) const final;
  Digest inputs() const override;
  std::optional<CostEstimate> effort(const TaskData& data) const final;
  std::vector<TaskStage> stages(const TaskData& data, const Cluster& cluster) const final;
  Scores run(const TaskData& data, const Cluster& cluster) const override;

 protected:
  struct Manner {
    Names trackers;
    bool both_ways = false;  // Whether the frames before the given one count too.
  };

  TrackingTask(Benchmark benchmark, const Manner& manner, const Setting& settings, std::uint64_t seed);

  Json own_settings() const override;
  virtual std::vector<TrackPoint> targets(std::size_t video) const = 0;
  // As write_submission() takes them.
  virtual std::set<std::string> unasked() const { return {}; }
  // The video's entry in the submission file, from a trail for each of its targets.
  virtual void write(std::ostream& file, std::size_t video, std::span<const Track> paths) const = 0;

 private:
  // Without its work.
  TaskStage stage(const TaskData& data, int workers) const;

  Setting origin_;
  std::string tracker_;
  bool both_ways_;
  double rate_;
  std::unique_ptr<Follower> follower_;  // Null for the static baseline.
};

// From `first` to the video's last frame, or to the last that is `annotated` if that is later.
std::vector<int> frames_from(int first, const PerceptionVideo& video, std::span<const int> annotated);

// The members `frame_ids` and `bounding_boxes` of a track in a submission file.
void write_boxes(std::ostream& file, const Track& path, std::span<const int> frames);

}  // namespace reelmark
