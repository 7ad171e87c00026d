#include "reelmark/job/run.hpp"

#include <spdlog/spdlog.h>

#include <set>
#include <utility>

#include "evaluation.hpp"
#include "features.hpp"
#include "identities.hpp"
#include "reelmark/cluster/gpus.hpp"
#include "reelmark/report/comparison.hpp"
#include "reelmark/report/table.hpp"
#include "reelmark/store/feature_file.hpp"
#include "reelmark/support/files.hpp"
#include "surveys.hpp"
#include "tracks.hpp"

namespace reelmark {
namespace {

// A job with all its features in the cache.
struct Prepared {
  Cluster cluster;
  Plan plan;
  Json work;
};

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

Prepared prepare(const RunOptions& options, Goal goal, const Group& world, TimeReport& times) {
  const Cluster cluster = bind_ranks(world, options.device, options.threads);
  configure_torch(cluster.placement);
  IdentityMemo memo(options.cache);
  require_writable(options.cache);
  Plan plan = make_plan(options, goal, memo, cluster);
  if (world.is_root()) require_writable(options.out);
  identify_videos(plan, memo, world);
  if (goal == Goal::evaluate) log_findings(plan);
  Json work = provide_features(plan, cluster, times);
  work["videos_decoded"] = work["videos_decoded"].get<std::size_t>() + provide_lengths(plan, cluster);
  if (!plan.lengths.empty()) times.end_phase("trial decoding");
  provide_tracks(plan, memo, cluster, work);
  if (work.contains("tracks_computed")) times.end_phase("tracking");
  return {.cluster = cluster, .plan = std::move(plan), .work = work};
}

Json describe_video(const Source& source, std::size_t index) {
  const Video& video = source.dataset.videos[index];
  return {{"dataset", source.name}, {"id", video.id}, {"path", video.path.string()}};
}

// Names every bad video in the log, and returns the lists for results.json.
Json report_bad_videos(const Plan& plan) {
  Json lists = {{"failed_videos", Json::array()}, {"damaged_videos", Json::array()}};
  for (const Source& source : plan.sources) {
    const auto note = [&](const char* list, std::size_t index, const std::string& cause) {
      const Video& video = source.dataset.videos[index];
      spdlog::warn("{}{}: {}", video.path.string(), video.segment.whole() ? "" : " (" + video.id + ")",
                   cause);
      lists[list].emplace_back(describe_video(source, index))["cause"] = cause;
    };
    for (const auto& [video, cause] : source.failures) note("failed_videos", video, cause);
    std::set<std::pair<std::size_t, std::string>> untracked;
    for (const Demand& demand : plan.demands) {
      if (demand.source == &source) untracked.insert(demand.failures.begin(), demand.failures.end());
    }
    for (const auto& [video, cause] : untracked) note("failed_videos", video, cause);
    if (!untracked.empty())
      spdlog::warn("dataset {}: {} without usable tracks", source.name, counted(untracked.size(), "video"));
    for (const auto& [video, frames] : source.damaged)
      note("damaged_videos", video, "is used with " + counted(frames, "damaged frame"));
    if (source.failures.empty()) continue;
    const std::string tally = fmt::format("dataset {}: {} of {} failed", source.name, source.failures.size(),
                                          counted(source.needed.size(), "video"));
    if (plan.too_many_failed(source)) {
      spdlog::error("{}, which is over max_failed = {}; the features of the others are kept", tally,
                    plan.max_failed);
    } else {
      spdlog::warn("{}, and the scores leave them out", tally);
    }
  }
  return lists;
}

// Whether the interval comes within a fiftieth of the way from chance to perfection.
void warn_if_near_chance(const Json& row) {
  if (!row.contains("chance")) return;
  const Json& metric = row["metrics"][row["primary_metric"].get<std::string>()];
  const double chance = row["chance"];
  if (chance >= 1 || metric["low"].get<double>() > chance + (1 - chance) / 50) return;
  spdlog::warn(
      "{} of {} on {}: {:.1f} % is near chance, {:.1f} %; look at the weights with inspect, the view and the "
      "labels",
      to_plain_text(row["evaluation"]), to_plain_text(row["model"]), to_plain_text(row["dataset"]),
      100 * metric["value"].get<double>(), 100 * chance);
}

Json provenance(const Prepared& prepared) {
  Json libraries = {{"libtorch", torch_version()},
                    {"ffmpeg", decoder_version()},
                    {"hdf5", hdf5_version()},
                    {"mpi", mpi_version()}};
  if (!nccl_version().empty()) libraries["nccl"] = nccl_version();
  return {{"version", reelmark_version()},
          {"job", prepared.plan.job.to_json()},
          {"ranks", prepared.cluster.world.size()},
          {"devices", prepared.cluster.devices},
          {"libraries", libraries}};
}

fs::path export_path(const fs::path& out, const Demand& demand) {
  const std::string view = demand.view_name.empty() ? "" : "." + demand.view_name;
  return out / "features" / demand.member->network->name / (demand.source->name + view + ".h5");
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
      what.identities.push_back(source.identities[video]);
    }
  }
  return what;
}

}  // namespace

std::string reelmark_version() { return REELMARK_VERSION; }

RunSummary run_job(const RunOptions& options, const Group& world) {
  TimeReport times;
  const Prepared prepared = prepare(options, Goal::evaluate, world, times);
  Json run = {{"provenance", provenance(prepared)}, {"work", prepared.work}};
  run.update(report_bad_videos(prepared.plan));
  std::vector<Result> results = evaluate(prepared.plan, prepared.cluster);
  if (!world.is_root()) return {};
  times.end_phase("evaluating");
  run["seconds"] = times.to_json();
  spdlog::info("took {}", times.summary());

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
  const Json document = write_results(options.out, run, std::move(results));
  spdlog::info("wrote {}", (options.out / "results.json").string());
  RunSummary summary{.text = results_table(document["results"]), .code = code};
  if (prepared.plan.job.find("compare_with") != nullptr) {
    const std::string comparison = severe_comparison(document["results"]);
    write_atomically(options.out / "severe.txt", comparison);
    summary.text += '\n' + comparison;
  }
  return summary;
}

RunSummary extract_job(const RunOptions& options, const Group& world) {
  TimeReport times;
  const Prepared prepared = prepare(options, Goal::export_features, world, times);
  const Plan& plan = prepared.plan;
  report_bad_videos(plan);
  RunSummary summary;
  for (std::size_t i = 0; i < plan.demands.size(); ++i) {
    const Demand& demand = plan.demands[i];
    const bool has_videos = demand.source->failures.size() < demand.videos.size();
    if (!has_videos || plan.too_many_failed(*demand.source)) summary.code = ExitCode::failed;
    if (!has_videos) continue;
    if (std::cmp_equal(i % world.size(), world.rank()))
      export_features(export_path(options.out, demand), export_of(plan, demand));
    if (world.is_root()) summary.text += export_path(options.out, demand).string() + '\n';
  }
  times.end_phase("exporting");
  spdlog::info("took {}", times.summary());
  return summary;
}

}  // namespace reelmark
