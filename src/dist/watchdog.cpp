#include "dist/watchdog.hpp"

#include <fmt/format.h>

#include <fstream>

#include "core/files.hpp"
#include "core/host.hpp"
#include "core/log.hpp"
#include "dist/messages.hpp"

namespace reelmark::dist {
namespace {

constexpr int polls_per_timeout = 20;
// Starting MPI and claiming the output folder take a few seconds even in a small job.
constexpr double startup_allowance_seconds = 10;

std::atomic<int> watchdogs = 0;

}  // namespace

Watchdog::Watchdog(const Group& world, const fs::path& folder, double seconds, OnStall on_stall)
    : rank_(world.rank()),
      hosts_(all_gather(world, host_name())),
      stem_(folder / from_root(world, unique_name)),
      seconds_(seconds),
      on_stall_(std::move(on_stall)),
      poller_(seconds / polls_per_timeout, [this] { check_activities(); }) {
  if (world.size() > 1) heartbeat_.emplace(seconds / polls_per_timeout, [this] { exchange_heartbeats(); });
  ++watchdogs;
}

Watchdog::~Watchdog() {
  --watchdogs;
  heartbeat_.reset();
  std::error_code ignored;
  fs::remove(heartbeat_file(rank_), ignored);
}

fs::path Watchdog::heartbeat_file(int rank) const { return fmt::format("{}.{}", stem_.string(), rank); }

void Watchdog::exchange_heartbeats() {
  std::error_code ignored;
  fs::create_directories(stem_.parent_path(), ignored);
  std::ofstream own(heartbeat_file(rank_));
  own << ++heartbeats_;
  own.close();

  const int next = (rank_ + 1) % static_cast<int>(hosts_.size());
  std::string heartbeat;
  std::ifstream(heartbeat_file(next)) >> heartbeat;
  // If this rank cannot write its file, the next one probably cannot either, so silence proves nothing.
  const bool alive = !own || heartbeat != std::exchange(next_heartbeat_, heartbeat);
  silent_polls_ = alive ? 0 : silent_polls_ + 1;
  if (silent_polls_ >= polls_per_timeout)
    abort_job(next, fmt::format("it has left no sign of life in {}, which every rank must see",
                                stem_.parent_path().string()));
}

void Watchdog::check_activities() {
  bool has_progress = std::exchange(steps_, all_steps()) != all_steps();
  std::map<std::uint64_t, ActivitySample> now;
  Activity::visit_all([&](const Activity& activity) {
    const ActivitySample before = samples_[activity.number()];
    const ActivitySample& seen = now[activity.number()] = {
        .steps = activity.steps(),
        .cpu_nanoseconds = activity.processor_nanoseconds(),
        .stalled_polls = activity.steps() == before.steps ? before.stalled_polls + 1 : 0};
    const bool uses_cpu = seen.cpu_nanoseconds != before.cpu_nanoseconds;
    // An activity that decodes a video has its own check, which names the video.
    has_progress |= uses_cpu || !activity.key().empty();
    if (!activity.key().empty() && seen.stalled_polls > polls_per_timeout)
      abort_job(rank_, on_stall_(activity, uses_cpu));
  });
  samples_ = std::move(now);
  idle_polls_ = has_progress || samples_.empty() ? 0 : idle_polls_ + 1;
  if (idle_polls_ >= polls_per_timeout)
    abort_job(rank_, "it waits for a file or a device that does not answer");
}

void Watchdog::abort_job(int rank, const std::string& cause) const {
  warn_from_any_rank(
      fmt::format("ending the job, as rank {} on {} has been dead or stuck for stuck_seconds = {}: {}", rank,
                  hosts_[rank], seconds_, cause));
  abort_all_ranks(1);
}

StartupWatchdog::StartupWatchdog(double seconds)
    : poller_((seconds + startup_allowance_seconds) / polls_per_timeout, [this, seconds] {
        unwatched_polls_ = watchdogs > 0 ? 0 : unwatched_polls_ + 1;
        if (unwatched_polls_ < polls_per_timeout) return;
        warn_from_any_rank(
            fmt::format("ending the job, as its ranks have not met for stuck_seconds = {}: one is frozen, or "
                        "does not run Reelmark. If a script that runs under mpirun or srun calls Reelmark on "
                        "one rank, set REELMARK_MPI=0",
                        seconds));
        abort_all_ranks(1);
      }) {}

}  // namespace reelmark::dist
