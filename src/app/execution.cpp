#include "app/execution.hpp"

#include <spdlog/spdlog.h>

#include "app/identities.hpp"

#include "app/invocation.hpp"
#include "app/job_file.hpp"
#include "app/models.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "reelmark/core/error.hpp"
#include "report/results/output_claim.hpp"
#include "video/quarantine.hpp"

namespace reelmark::app {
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
    const auto uses_splits = [&](const PlannedRow& row) {
      return row.state().dataset == source && !row.evaluation.in_episodes;
    };
    if (std::ranges::none_of(plan.rows, uses_splits)) continue;
    for (const auto& [severity, text] : findings)
      spdlog::log(severity == Finding::Severity::note ? spdlog::level::info : spdlog::level::warn,
                  "dataset {}: {}", source->name, text);
  }
}

// The results must tell apart the models that have been served under one name.
void note_revisions(Plan& plan) {
  for (JobModel& model : plan.models) {
    if (model.endpoint == nullptr || !model.endpoint->revision.empty()) continue;
    Endpoint seen = *model.endpoint;
    seen.revision = plan.workspace.requests->revision_of(*model.endpoint);
    const JobModel revised = served_model(seen);
    model.weights = revised.weights;
    model.identity = revised.identity;
  }
}

// What a later try finds in the cache was computed by an earlier one, and does not count as reused.
void provide(Execution& job, bool is_first_try) {
  for (const Graph* graph : job.plan.graphs) {
    std::optional<Failure>& failure = graph->state().failure;
    if (failure && failure->kind == Failure::Kind::cache_loss) failure.reset();
  }
  job.times.end_phase("planning");
  for (const auto& [key, count] : compute_inputs(job.plan.graphs, job.cluster, job.times)) {
    if (is_first_try || !key.ends_with("_reused"))
      job.work[key] = job.work.value(key, std::size_t{0}) + count;
  }
  note_revisions(job.plan);
}

RunSummary provide_and_finish(Execution& job, const std::function<RunSummary(Execution&)>& finish) {
  for (int tries = 1;; ++tries) {
    job.will_retry = tries < max_tries;
    try {
      RunSummary summary;
      job.cluster.world.together([&] {
        provide(job, tries == 1);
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
  return JobOptions(Options(load_job(options.job, options.models, options.overrides))).stuck_seconds;
}

Watchdog watch(const RunOptions& options, const Group& world) {
  const Setting job = load_job(options.job, options.models, options.overrides);
  note_variables_of(job);
  const double seconds = JobOptions(Options(job)).stuck_seconds;
  spdlog::debug("the job is {}, and the cache {}", fs::absolute(options.job).string(),
                fs::absolute(options.cache).string());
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
  const auto claim_output = [&] {
    claim.emplace(options.out, goal == Goal::evaluate);
    keep_log_in(options.out);
  };
  RunSummary summary;
  try {
    world.together([&] {
      // A job that cannot be planned makes no folder.
      if (world.is_root() && fs::exists(options.out)) claim_output();
      const Watchdog watchdog = watch(options, world);
      world.together([&] {
        Execution job{.cluster = bind_ranks(world, options.device, options.threads),
                      .memo = open_identity_memo(options.cache, world)};
        job.cluster.placement.decodes_on_gpus = options.decoder != "cpu";
        configure_torch(job.cluster.placement);
        make_plan(job.plan, options, goal, job.memo, job.cluster);
        if (world.is_root() && !claim) claim_output();
        world.barrier();
        if (!world.is_root()) keep_log_in(options.out);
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

}  // namespace reelmark::app
