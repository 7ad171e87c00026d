#pragma once

#include "tasks/task.hpp"
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark {

// One value of the key `tracker` that looks at the videos.
class Follower {
 public:
  // Makes a pursuit of some targets, for one of the stage's workers.
  using Start =
      std::function<std::unique_ptr<TrackerPass>(const std::vector<TrackPoint>& targets, std::size_t worker)>;

  Follower() = default;
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  virtual ~Follower() = default;

  // These five are as a Task's.
  virtual void open() {}
  virtual Needs needs() const = 0;
  virtual void check(const Network& /*network*/, const View& /*view*/) const {}
  virtual Json settings() const = 0;
  virtual Digest inputs() const { return {}; }

  virtual double flops(const TaskData& data, std::int64_t frames, std::int64_t targets) const = 0;
  virtual Start load(const TaskData& data, const Placement& placement) const = 0;
};

std::unique_ptr<Follower> feature_follower(const Setting& settings);
std::unique_ptr<Follower> cotracker_follower(const Setting& settings, std::uint64_t seed);

}  // namespace reelmark
