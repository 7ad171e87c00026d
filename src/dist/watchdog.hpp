#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "dist/group.hpp"
#include "core/activity.hpp"
#include "core/periodic.hpp"

namespace reelmark {

// For any thread, when the ranks can no longer agree on anything.
[[noreturn]] void abort_all_ranks(int code);

// Ends the job, with the rank's name, once one has been dead or stuck for `seconds`.
//
// Each rank rewrites a file under `folder` and reads the next rank's, which needs nothing of MPI. It also
// watches its own activities: a video must yield packets, and other work must at least use the processor.
class Watchdog {
 public:
  using OnStall = std::function<std::string(const Activity& video, bool spinning)>;

  // Collective. The ranks must also end theirs together. What `on_stall` returns is logged.
  Watchdog(const Group& world, const std::filesystem::path& folder, double seconds, OnStall on_stall);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  struct TrackPoint {
    std::uint64_t steps = 0;
    std::int64_t processor = 0;
    int rounds = 0;  // Since it last took a step.
  };

  std::filesystem::path pulse_file(int rank) const;
  void exchange_pulses();
  void look_at_activities();
  [[noreturn]] void end(int rank, const std::string& cause) const;

  int rank_;
  std::vector<std::string> hosts_;
  std::filesystem::path stem_;
  double seconds_;
  OnStall on_stall_;

  std::uint64_t pulses_ = 0;
  std::string neighbours_pulse_;
  int silent_rounds_ = 0;

  std::map<std::uint64_t, TrackPoint> sightings_;
  std::uint64_t steps_ = 0;
  int idle_rounds_ = 0;

  // Two threads, since the file system may be what is stuck.
  std::optional<Periodic> pulse_;
  Periodic look_;
};

// Ends the job once `seconds` have passed without a Watchdog. The ranks wait for each other before they have
// one and after it has gone, and a rank that froze then would hold the others for ever.
class StartupWatchdog {
 public:
  explicit StartupWatchdog(double seconds);

 private:
  int unwatched_rounds_ = 0;
  Periodic look_;
};

}  // namespace reelmark
