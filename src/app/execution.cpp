#include "app/execution.hpp"

#include <spdlog/spdlog.h>

#include "app/features.hpp"
#include "app/identities.hpp"

#include "app/job_file.hpp"
#include "report/results/output_claim.hpp"
#include "core/error.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "video/quarantine.hpp"
#include "app/replies.hpp"
#include "app/stages.hpp"
#include "app/surveys.hpp"
#include "app/tracks.hpp"

namespace reelmark {
namespace {

constexpr int max_tries = 4;

const char* state_after(ExitCode code) {
  if (code == ExitCode::done) return "done";
  if (code == ExitCode::interrupted) return "interrupted";
  return code == ExitCode::gpu_fault ? "gpu_fault" : "failed";
}

// Few-shot splits have checks of their own.
void log_findings(const Plan& plan) {
  for (const auto& [source, findings] : plan.findings) {
    const auto uses_splits = [&](const Unit& unit) {
      return plan.demands[unit.demand].source == source && unit.kind->name != "few_shot";
    };
    if (std::ranges::none_of(plan.units, uses_splits)) continue;
    for (const auto& [severity, text] : findings)
      spdlog::log(severity == Finding::Severity::note ? spdlog::level::info : spdlog::level::warn,
                  "dataset {}: {}", source->name, text);
  }
}

void provide(Execution& job) {
  Json work = provide_features(job.plan, job.cluster, job.times);
  work["videos_decoded"] = work["videos_decoded"].get<std::size_t>() + provide_lengths(job.plan, job.cluster);
  if (!job.plan.lengths.empty()) job.times.end_phase("trial decoding");
  find_mismatches(job.plan);
  provide_tracks(job.plan, job.memo, job.cluster, work);
  if (work.contains("tracks_computed")) job.times.end_phase("tracking");
  provide_replies(job.plan, job.cluster);
  if (!job.plan.endpoints.empty()) job.times.end_phase("asking");
  provide_stages(job.plan, job.cluster, work);
  if (work.contains("stages_computed")) job.times.end_phase("whole videos");
  for (const auto& [key, count] : work.items()) {
    if (!key.ends_with("_reused") || !job.work.contains(key))
      job.work[key] = job.work.value(key, std::size_t{0}) + count.get<std::size_t>();
  }
}

RunSummary provide_and_finish(Execution& job, const std::function<RunSummary(Execution&)>& finish) {
  for (int tries = 1;; ++tries) {
    job.will_retry = tries < max_tries;
    try {
      RunSummary summary;
      job.cluster.world.together([&] {
        provide(job);
        summary = finish(job);
      });
      return summary;
    } catch (const CacheLoss& loss) {
      if (!job.will_retry) throw;
      spdlog::warn("{}; computing what is lost", loss.what());
    }
  }
}

}  // namespace

double stuck_seconds_of(const RunOptions& options) {
  return load_job(options.job, options.models, options.overrides)
      .number_or("stuck_seconds", default_stuck_seconds, 1, 1e9);
}

Watchdog watch(const RunOptions& options, const Group& world) {
  const double seconds = stuck_seconds_of(options);
  require_writable(options.cache);
  open_quarantine(options.cache);
  return {world, options.cache / "running", seconds, record_stall};
}

RunSummary execute(const RunOptions& options, Goal goal, const Group& world,
                   const std::function<RunSummary(Execution&)>& finish) {
  std::optional<OutputClaim> claim;
  const auto record = [&](ExitCode code, std::string_view message) {
    if (claim) claim->record(state_after(code), static_cast<int>(code), message);
  };
  RunSummary summary;
  try {
    world.together([&] {
      // A job that cannot be planned makes no folder.
      if (world.is_root() && fs::exists(options.out)) claim.emplace(options.out, goal == Goal::evaluate);
      const Watchdog watchdog = watch(options, world);
      world.together([&] {
        Execution job{.cluster = bind_ranks(world, options.device, options.threads),
                      .memo = IdentityMemo(options.cache)};
        configure_torch(job.cluster.placement);
        job.plan = make_plan(options, goal, job.memo, job.cluster);
        if (world.is_root() && !claim) claim.emplace(options.out, goal == Goal::evaluate);
        world.barrier();
        require_writable(options.out);
        identify_videos(job.plan, job.memo, world);
        if (goal == Goal::evaluate) log_findings(job.plan);
        summary = provide_and_finish(job, finish);
      });
    });
  } catch (const std::exception& error) {
    record(exit_code_of(error), error.what());
    throw;
  }
  if (claim && goal == Goal::evaluate) claim->results_written();
  record(summary.code, "");
  return summary;
}

ExitCode exit_code_of(const std::exception& error) {
  if (dynamic_cast<const Interrupted*>(&error) != nullptr) return ExitCode::interrupted;
  if (is_gpu_fault(error)) return ExitCode::gpu_fault;
  return dynamic_cast<const InputError*>(&error) != nullptr ? ExitCode::bad_input : ExitCode::failed;
}

}  // namespace reelmark
