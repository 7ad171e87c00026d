#include "dist/watchdog.hpp"

#include <fmt/format.h>

#include <fstream>

#include "core/files.hpp"
#include "core/host.hpp"
#include "core/progress.hpp"

namespace reelmark {
namespace {

constexpr int rounds = 20;
// Starting MPI and claiming the output folder take a few seconds even in a small job.
constexpr double startup_allowance_seconds = 10;

std::atomic<int> watchdogs = 0;

}  // namespace

Watchdog::Watchdog(const Group& world, const fs::path& folder, double seconds, OnStall on_stall)
    : rank_(world.rank()),
      hosts_(world.all_gather_bytes(host_name())),
      stem_(folder / world.broadcast_bytes(unique_name())),
      seconds_(seconds),
      on_stall_(std::move(on_stall)),
      look_(seconds / rounds, [this] { look_at_activities(); }) {
  if (world.size() > 1) pulse_.emplace(seconds / rounds, [this] { exchange_pulses(); });
  ++watchdogs;
}

Watchdog::~Watchdog() {
  --watchdogs;
  pulse_.reset();
  std::error_code ignored;
  fs::remove(pulse_file(rank_), ignored);
}

fs::path Watchdog::pulse_file(int rank) const { return fmt::format("{}.{}", stem_.string(), rank); }

void Watchdog::exchange_pulses() {
  std::error_code ignored;
  fs::create_directories(stem_.parent_path(), ignored);
  std::ofstream own(pulse_file(rank_));
  own << ++pulses_;
  own.close();

  const int next = (rank_ + 1) % static_cast<int>(hosts_.size());
  std::string pulse;
  std::ifstream(pulse_file(next)) >> pulse;
  // Where this rank cannot write, the next one probably cannot either.
  const bool alive = !own || pulse != std::exchange(neighbours_pulse_, pulse);
  silent_rounds_ = alive ? 0 : silent_rounds_ + 1;
  if (silent_rounds_ >= rounds)
    end(next, fmt::format("it has left no sign of life in {}, which every rank must see",
                          stem_.parent_path().string()));
}

void Watchdog::look_at_activities() {
  bool moves = std::exchange(steps_, all_steps()) != all_steps();
  std::map<std::uint64_t, TrackPoint> now;
  Activity::visit_all([&](const Activity& activity) {
    const TrackPoint before = sightings_[activity.number()];
    const TrackPoint& seen =
        now[activity.number()] = {.steps = activity.steps(),
                                  .processor = activity.processor_nanoseconds(),
                                  .rounds = activity.steps() == before.steps ? before.rounds + 1 : 0};
    const bool computes = seen.processor != before.processor;
    // A video is judged by itself, here.
    moves |= computes || !activity.key().empty();
    if (!activity.key().empty() && seen.rounds > rounds) end(rank_, on_stall_(activity, computes));
  });
  sightings_ = std::move(now);
  idle_rounds_ = moves || sightings_.empty() ? 0 : idle_rounds_ + 1;
  if (idle_rounds_ >= rounds) end(rank_, "it waits for a file or a device that does not answer");
}

void Watchdog::end(int rank, const std::string& cause) const {
  warn_from_any_rank(
      fmt::format("ending the job, as rank {} on {} has been dead or stuck for stuck_seconds = {}: {}", rank,
                  hosts_[rank], seconds_, cause));
  abort_all_ranks(1);
}

StartupWatchdog::StartupWatchdog(double seconds)
    : look_((seconds + startup_allowance_seconds) / rounds, [this, seconds] {
        unwatched_rounds_ = watchdogs > 0 ? 0 : unwatched_rounds_ + 1;
        if (unwatched_rounds_ < rounds) return;
        warn_from_any_rank(
            fmt::format("ending the job, as its ranks have not met for stuck_seconds = {}: one is frozen, or "
                        "does not run "
                        "Reelmark. If a script that runs under mpirun or srun calls Reelmark on one rank, "
                        "set REELMARK_MPI=0",
                        seconds));
        abort_all_ranks(1);
      }) {}

}  // namespace reelmark
