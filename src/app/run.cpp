#include "app/run.hpp"
#include "app/identities.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <set>
#include <utility>

#include "app/bad_videos.hpp"
#include "app/evaluation.hpp"
#include "app/execution.hpp"

#include "engine/ask/request_runner.hpp"
#include "dist/gpus.hpp"
#include "core/net/secrets.hpp"
#include "report/comparison.hpp"
#include "report/leaderboard.hpp"
#include "report/table.hpp"
#include "report/results/skipped.hpp"
#include "store/feature_file.hpp"
#include "core/files.hpp"

namespace reelmark {
namespace {

// Whether the interval comes within a fiftieth of the way from chance to perfection.
void warn_if_near_chance(const Json& row) {
  if (!row.contains("chance") || row["metrics"].empty()) return;
  const Json& metric = row["metrics"][row["primary_metric"].get<std::string>()];
  const double chance = row["chance"];
  if (chance >= 1 || metric["low"].get<double>() > chance + (1 - chance) / 50) return;
  spdlog::warn("{} of {} on {}: {:.1f} % is near chance, {:.1f} %; look at {}",
               to_plain_text(row["evaluation"]), to_plain_text(row["model"]), to_plain_text(row["dataset"]),
               100 * metric["value"].get<double>(), 100 * chance,
               row.contains("usage") ? "the replies and the reader"
                                     : "the weights with inspect, the view and the labels");
}

// A dataset scores differently as frames and as videos, and at each size. Its first sound video shows which
// it was.
Json describe_inputs(const Plan& plan) {
  Json inputs = Json::object();
  for (const Source& source : plan.sources) {
    const auto sound = std::ranges::find_if(
        source.needed, [&](std::size_t video) { return !source.failures.contains(video); });
    if (source.holds_features || sound == source.needed.end()) continue;
    try {
      const VideoSource video = source.video_source(*sound);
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

fs::path export_path(const fs::path& out, const Demand& demand) {
  const std::string view = demand.view_name.empty() ? "" : "." + demand.view_name;
  return out / "features" / demand.model_name() / (demand.source->name + view + ".h5");
}

FeatureExport export_of(const Plan& plan, const Demand& demand) {
  const Source& source = *demand.source;
  const Extractor& extractor = plan.extractors[*demand.extractor];
  FeatureExport what{.dataset = {.classes = source.dataset.classes,
                                 .benchmark = source.dataset.benchmark,
                                 .fold = source.dataset.fold,
                                 .multi_label = source.dataset.multi_label},
                     .recipe = extractor.recipe,
                     .recipe_folder = extractor.folder,
                     .steps = demand.steps};
  for (const std::size_t video : demand.videos) {
    if (source.failures.contains(video)) {
      what.failed.push_back(source.dataset.videos[video].id);
    } else {
      what.dataset.videos.push_back(source.dataset.videos[video]);
      what.identities.push_back(feature_key(demand, video));
    }
  }
  return what;
}

RunSummary evaluate_and_write(Execution& job) {
  const fs::path& out = job.plan.out;
  log_bad_videos(job.plan);
  std::vector<Result> results = evaluate(job.plan, job.cluster, job.will_retry);
  if (!job.cluster.world.is_root()) return {};
  job.times.end_phase("evaluating");
  const auto reused =
      std::ranges::count_if(results, [](const Result& result) { return result.row.contains("reused"); });
  Json run = {{"provenance", provenance(job)}, {"work", job.work}};
  run["work"].update({{"rows_evaluated", std::ssize(results) - reused}, {"rows_reused", reused}});
  for (const auto& [key, count] : job.plan.questioner->work().items())
    run["work"][key] = run["work"].value(key, std::int64_t{0}) + count.get<std::int64_t>();
  run.update({{"globs", job.plan.globs}, {"skipped", job.plan.skipped}});
  run.update(list_bad_videos(job.plan));
  run["seconds"] = job.times.to_json();
  spdlog::info("took {}", job.times.summary());

  std::set<std::string> errors;
  ExitCode code = ExitCode::done;
  for (const Result& result : results) {
    warn_if_near_chance(result.row);
    if (result.row.contains("error"))
      code = std::max(code, result.bad_input ? ExitCode::bad_input : ExitCode::failed);
    if (result.row.contains("error") && errors.insert(result.row["error"]).second) {
      spdlog::error("{} on {}: {}", to_plain_text(result.row["evaluation"]),
                    to_plain_text(result.row["dataset"]), to_plain_text(result.row["error"]));
    }
  }
  const Json document = write_results(out, run, std::move(results));
  const std::vector<StoredRun> stored = {{.file = out / "results.json", .document = document}};
  write_atomically(out / "report.html", as_html(Leaderboard(stored)));
  spdlog::info("wrote {} and report.html", (out / "results.json").string());
  RunSummary summary{.text = results_table(document["results"]), .code = code};
  if (!job.plan.skipped.empty()) summary.text += '\n';
  for (const Json& entry : job.plan.skipped) summary.text += "skipped " + skip_text(entry) + '\n';
  if (const Setting* table = job.plan.job.find("compare_with")) {
    const std::string comparison = published_comparison(table->text(), document["results"]);
    write_atomically(out / (table->text() + ".txt"), comparison);
    summary.text += '\n' + comparison;
  }
  return summary;
}

RunSummary export_all(Execution& job) {
  const Plan& plan = job.plan;
  const Group& world = job.cluster.world;
  log_bad_videos(plan);
  RunSummary summary;
  for (std::size_t i = 0; i < plan.demands.size(); ++i) {
    const Demand& demand = plan.demands[i];
    if (const std::string fault = plan.fault_of(demand); !fault.empty()) {
      spdlog::error(fault);
      summary.code = ExitCode::failed;
      continue;
    }
    if (!demand.extractor) continue;
    const bool has_videos = demand.source->failures.size() < demand.videos.size();
    if (!has_videos || excess_of_bad_videos(demand)) summary.code = ExitCode::failed;
    if (!has_videos) continue;
    if (std::cmp_equal(i % world.size(), world.rank()))
      export_features(export_path(plan.out, demand), export_of(plan, demand));
    if (world.is_root()) summary.text += export_path(plan.out, demand).string() + '\n';
  }
  std::set<fs::path> staged;
  for (const Unit& unit : plan.units) {
    const Demand& demand = plan.demands[unit.demand];
    const fs::path file = export_path(plan.out, demand);
    if (excess_of_bad_videos(demand)) summary.code = ExitCode::failed;
    if (!world.is_root() || !plan.fault_of(demand).empty() || staged.contains(file)) continue;
    if (!unit.task->export_stages(without_features(plan, unit), file)) continue;
    staged.insert(file);
    summary.text += file.string() + '\n';
  }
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

}  // namespace reelmark
