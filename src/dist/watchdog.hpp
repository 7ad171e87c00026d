#pragma once

#include <boost/core/noncopyable.hpp>
#include <filesystem>
#include <map>
#include <optional>

#include "core/activity.hpp"
#include "core/periodic.hpp"
#include "reelmark/dist/group.hpp"

namespace reelmark::dist {

// Ends every rank at once, for when they can no longer communicate. Any thread may call it.
[[noreturn]] void abort_all_ranks(int code);

// Ends the job once a rank has been dead or stuck for `seconds`, and names that rank.
// Each rank rewrites a heartbeat file under `folder` and reads the next rank's, which works even if MPI
// hangs. It also watches its own activities: a video must yield packets, and other work must use the CPU.
class Watchdog : private boost::noncopyable {
 public:
  using OnStall = std::function<std::string(const Activity& video, bool spinning)>;

  // Collective, and the ranks must destroy theirs together. What `on_stall` returns is logged.
  Watchdog(const Group& world, const std::filesystem::path& folder, double seconds, OnStall on_stall);
  ~Watchdog();

 private:
  struct ActivitySample {
    std::uint64_t steps = 0;
    std::int64_t cpu_nanoseconds = 0;
    int stalled_polls = 0;  // Polls since the activity last took a step.
  };

  std::filesystem::path heartbeat_file(int rank) const;
  void exchange_heartbeats();
  void check_activities();
  [[noreturn]] void abort_job(int rank, const std::string& cause) const;

  int rank_;
  std::vector<std::string> hosts_;
  std::filesystem::path stem_;
  double seconds_;
  OnStall on_stall_;

  std::uint64_t heartbeats_ = 0;
  std::string next_heartbeat_;
  int silent_polls_ = 0;

  std::map<std::uint64_t, ActivitySample> samples_;
  std::uint64_t steps_ = 0;
  int idle_polls_ = 0;

  // The heartbeat has its own thread, since the file system may be what is stuck.
  std::optional<Periodic> heartbeat_;
  Periodic poller_;
};

// Ends the job once `seconds` have passed without a Watchdog. The ranks also wait for each other at startup
// and at exit, when a frozen rank would otherwise block the rest for ever.
class StartupWatchdog {
 public:
  explicit StartupWatchdog(double seconds);

 private:
  int unwatched_polls_ = 0;
  Periodic poller_;
};

}  // namespace reelmark::dist
