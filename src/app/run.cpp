#include "reelmark/app/run.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <set>
#include <utility>

#include "app/evaluation.hpp"
#include "app/execution.hpp"
#include "app/illustration.hpp"
#include "app/video_reports.hpp"

#include "core/files.hpp"
#include "core/net/secrets.hpp"
#include "dist/gpus.hpp"
#include "dist/messages.hpp"
#include "reelmark/store/shard.hpp"
#include "report/page/page.hpp"
#include "report/results/exhibit_files.hpp"
#include "report/results/results.hpp"
#include "report/results/skipped.hpp"
#include "report/table.hpp"
#include "store/feature_file.hpp"
#include "video/decoder.hpp"

namespace reelmark::app {
namespace {

// A score is near chance if its lower bound is at most chance + 0.02 x (1 - chance).
void warn_if_near_chance(const Row& row) {
  if (!row.details.contains("chance") || row.metrics.empty()) return;
  const double chance = row.details["chance"];
  if (chance >= 1 || row.primary().low > chance + (1 - chance) / 50) return;
  spdlog::warn("{} of {} on {}: {:.1f} % is near chance, {:.1f} %; look at {}", row.evaluation, row.model,
               row.dataset, 100 * row.primary().value, 100 * chance,
               row.details.contains("usage") ? "the replies and the reader"
                                             : "the weights with inspect, the view and the labels");
}

// A dataset scores differently as frames and as videos, and at each size. Its first readable video shows
// which it was.
Json describe_inputs(const Plan& plan) {
  Json inputs = Json::object();
  for (const JobDataset& source : plan.datasets) {
    const auto readable = std::ranges::find_if(
        source.needed, [&](std::size_t video) { return !source.failures.contains(video); });
    if (source.holds_features() || readable == source.needed.end()) continue;
    try {
      const VideoSource video = source.source(*readable);
      const std::unique_ptr<FrameReader> reader = open_video(video);
      if (!reader->advance()) continue;
      const Size size = reader->rgb().size;
      inputs[source.name] = {{"form", is_directory(video.path) ? "frames" : "video"},
                             {"codec", reader->codec()},
                             {"width", size.width},
                             {"height", size.height}};
    } catch (const VideoError& error) {
      inputs[source.name] = {{"error", error.what()}};
    }
  }
  return inputs;
}

Json provenance(const Execution& job) {
  Json libraries = {{"libtorch", torch_version()},
                    {"ffmpeg", decoder_version()},
                    {"hdf5", hdf5_version()},
                    {"mpi", mpi_version()}};
  if (!nccl_version().empty()) libraries["nccl"] = nccl_version();
  return {{"version", reelmark_version()},
          {"finished", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
          {"job", redacted_job(job.plan.job.to_json())},
          {"ranks", job.cluster.world.size()},
          {"devices", job.cluster.devices},
          {"libraries", libraries},
          {"inputs", describe_inputs(job.plan)}};
}

// Logs each distinct error, and returns the exit code.
ExitCode log_rows(const std::vector<Row>& rows) {
  std::set<std::string> errors;
  ExitCode code = ExitCode::done;
  for (const Row& row : rows) {
    warn_if_near_chance(row);
    if (row.error.empty()) continue;
    code = std::max(code, row.bad_input ? ExitCode::bad_input : ExitCode::failed);
    if (errors.insert(row.error).second)
      spdlog::error("{} on {}: {}", row.evaluation, row.dataset, row.error);
  }
  return code;
}

// `stored` is this one run, whose rows are in the order of the plan's.
void write_page(const Execution& job, const std::vector<StoredRun>& stored, bool with_pictures) {
  const GraphOf graph_of = [&](const Row& row) -> const Graph& {
    return *job.plan.rows[&row - stored[0].rows.data()].graph;
  };
  const Leaderboard leaderboard(stored);
  const Reviews reviews(leaderboard);
  try {
    store_maps(leaderboard, graph_of, job.cluster.placement.threads);
    if (with_pictures) store_pictures(leaderboard, reviews, graph_of, job.cluster.placement.threads);
  } catch (const std::runtime_error& error) {
    spdlog::warn("the report lacks some pictures or maps: {}", error.what());
  }
  write_atomically(job.plan.workspace.out / "report.html", render_page(leaderboard, reviews));
}

// A folder of private data stays so until a job says otherwise.
bool wants_pictures(const Plan& plan) {
  if (plan.job.find("pictures") != nullptr) return JobOptions(Options(plan.job)).pictures;
  try {
    return read_json_object(plan.workspace.out / "results.json").value("pictures", Json()) != false;
  } catch (const InputError&) {
    return true;
  }
}

RunSummary evaluate_and_write(Execution& job) {
  const Plan& plan = job.plan;
  const fs::path& out = plan.workspace.out;
  const bool is_root = job.cluster.world.is_root();
  const bool with_pictures = is_root && wants_pictures(plan);
  if (is_root && !with_pictures) remove_pictures(out);
  log_bad_videos(plan, job.logged);
  std::vector<Row> rows = evaluate(plan, job.cluster, job.will_retry);
  if (!is_root) return {};
  log_bad_videos(plan, job.logged);
  job.times.end_phase("evaluating");

  const auto reused = std::ranges::count_if(rows, &Row::reused);
  Json info = {{"provenance", provenance(job)}, {"work", job.work}};
  if (plan.published) info["provenance"]["compare_with"] = plan.published->origin;
  info["work"].update({{"rows_evaluated", std::ssize(rows) - reused}, {"rows_reused", reused}});
  for (const auto& [key, count] : plan.workspace.requests->work().items())
    info["work"][key] = info["work"].value(key, std::int64_t{0}) + count.get<std::int64_t>();
  info.update({{"globs", plan.globs}, {"skipped", plan.skipped}, {"pictures", with_pictures}});
  info.update(list_bad_videos(plan));
  info["seconds"] = job.times.to_json();
  spdlog::info("took {}", job.times.summary());

  RunSummary summary{.code = log_rows(rows)};
  const std::vector<StoredRun> stored = {write_results(out, info, std::move(rows))};
  write_page(job, stored, with_pictures);
  spdlog::info("wrote {} and report.html", stored[0].file.string());

  summary.text = results_table(stored[0].rows) + (plan.skipped.empty() ? "" : "\n");
  for (const Skipped& entry : plan.skipped) summary.text += "skipped " + skip_text(entry) + '\n';
  if (plan.published) {
    const std::string comparison = published_comparison(*plan.published, stored[0].rows);
    write_atomically(out / (plan.published->name + ".txt"), comparison);
    summary.text += '\n' + comparison;
  }
  return summary;
}

// The ranks take turns at the files.
RunSummary export_all(Execution& job) {
  const Group& world = job.cluster.world;
  log_bad_videos(job.plan, job.logged);
  RunSummary summary;
  std::set<fs::path> files;
  std::map<std::size_t, fs::path> written;
  for (const Graph* graph : job.plan.graphs) {
    const Graph::State& state = graph->state();
    if (state.failure && job.logged.insert(state.failure->message).second)
      spdlog::error(state.failure->message);
    if (state.failure || state.excess_of_bad_videos() || graph->without_failed(graph->listed().all).empty())
      summary.code = ExitCode::failed;
    if (state.failure || !state.write_export || !files.insert(export_path(*graph)).second) continue;
    if (std::cmp_equal((files.size() - 1) % world.size(), world.rank()) &&
        state.write_export(export_path(*graph)))
      written[files.size()] = export_path(*graph);
  }
  for (auto& theirs : gather(world, written)) written.merge(theirs);
  for (const auto& [place, file] : written) summary.text += file.string() + '\n';
  job.times.end_phase("exporting");
  spdlog::info("took {}", job.times.summary());
  return summary;
}

}  // namespace

std::string reelmark_version() { return REELMARK_VERSION; }

RunSummary run_job(const RunOptions& options, const Group& world) {
  return execute(options, Goal::evaluate, world, evaluate_and_write);
}

RunSummary extract_job(const RunOptions& options, const Group& world) {
  return execute(options, Goal::export_features, world, export_all);
}

}  // namespace reelmark::app
