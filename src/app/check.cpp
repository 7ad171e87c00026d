#include "app/check.hpp"

#include <spdlog/spdlog.h>

#include "app/execution.hpp"
#include "app/identities.hpp"
#include "app/video_reports.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "dist/gpu_access.hpp"
#include "dist/gpus.hpp"
#include "dist/messages.hpp"
#include "models/model.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

using Severity = Finding::Severity;

// Reads a model's weights. An exported program is run once in each of its views, since only that shows
// whether it takes them.
void try_model(const Plan& plan, const JobModel& model) {
  const Network& network = model.network;
  if (!network.model->traits().is_exported) return network.model->require_finite();
  if (plan.workspace.on_gpu && !network.model->follows_precision()) {
    spdlog::warn("model {}: was not run, since a package for GPUs needs one, and check takes none",
                 network.name);
    return;
  }
  std::vector<View> tried;
  for (const Graph* graph : plan.graphs) {
    if (graph->state().model != &model || std::ranges::count(tried, graph->view()) > 0) continue;
    // Tracing may have fixed the size of a batch, which batch_size then states.
    const std::size_t clips =
        std::min(network.batch_size, graph->listed().all.size() * graph->view().inputs());
    network.model->run_on_grey_clips(tried.emplace_back(graph->view()),
                                     std::max<std::int64_t>(1, static_cast<std::int64_t>(clips)));
  }
}

// Each rank tries some of the models.
Names bad_weights(const Plan& plan, const Group& world) {
  Names own;
  int index = 0;
  Progress progress("checking weights", "models", plan.models.size());
  for (const JobModel& model : plan.models) {
    stop_if_requested();
    progress.update(index);
    try {
      if (index++ % world.size() == world.rank() && model.has_weights()) try_model(plan, model);
    } catch (const InputError& error) {
      own.emplace_back(error.what());
    }
  }
  Names all;
  for (const Names& theirs : gather(world, own)) all.insert(all.end(), theirs.begin(), theirs.end());
  return all;
}

// A run finds NaN in a feature file only when it comes to those rows.
Names bad_features(const Plan& plan) {
  Names problems;
  for (const JobDataset& dataset : plan.datasets) {
    try {
      if (dataset.holds_features()) dataset.read_features(dataset.needed, false);
    } catch (const InputError& error) {
      if (std::ranges::count(plan.findings.at(&dataset), error.what(), &Finding::text) == 0)
        problems.emplace_back(error.what());
    }
  }
  return problems;
}

// The plan's graphs, after one for each dataset that decodes all its needed videos.
Graphs with_trial_decoding(Plan& plan) {
  Graphs graphs;
  for (JobDataset& dataset : plan.datasets) {
    if (dataset.holds_features()) continue;
    graphs.push_back(
        &plan.begun.emplace_back(Graph::State{.workspace = &plan.workspace,
                                              .dataset = &dataset,
                                              .videos = dataset.share({.all = dataset.needed})}));
    graphs.back()->need_frame_times();
  }
  graphs.insert(graphs.end(), plan.graphs.begin(), plan.graphs.end());
  return graphs;
}

void add_findings(const Plan& plan, const JobDataset& dataset, std::vector<Finding>& found) {
  const auto add = [&](Severity severity, const std::string& text) {
    found.push_back({.severity = severity, .text = fmt::format("dataset {}: {}", dataset.name, text)});
  };
  for (const auto& [severity, text] : plan.findings.at(&dataset)) add(severity, text);
  const std::optional<std::string> excess = excess_of_bad_videos(plan, dataset);
  for (const auto& [video, cause] : bad_videos_of(plan, dataset))
    add(excess ? Severity::error : Severity::warning, dataset.name_of(video) + ": " + cause);
  if (excess) add(Severity::note, *excess);
  for (const auto& [video, frames] : dataset.damaged)
    add(Severity::note, dataset.name_of(video) + ": " + note_of_damage(frames));
}

Json describe_plan(const Plan& plan, const Estimate& estimate, std::vector<Finding> found) {
  Json report = {{"format", 1}, {"plan", Json::array()}, {"features", Json::array()}};
  Cost total;
  const auto add_cost = [&](Json& entry, const Cost& cost) {
    entry.update({{"flops", cost.flops}, {"bytes", cost.bytes}});
    total += cost;
  };
  for (const PlannedRow& row : plan.rows) {
    const Graph::State& state = row.state();
    Json& entry = report["plan"].emplace_back(Json{{"evaluation", row.evaluation_name()},
                                                   {"task", row.kind->name},
                                                   {"model", state.model_name()},
                                                   {"dataset", state.dataset->name},
                                                   {"videos", state.videos->all.size()},
                                                   {"settings", state.options.settings()}});
    if (const auto own = estimate.rows.find(row.graph); own != estimate.rows.end()) {
      entry["cached"] = own->second.is_cached;
      add_cost(entry, own->second.cost);
    }
  }
  for (const Estimate::Features& each : estimate.features)
    add_cost(report["features"].emplace_back(Json{{"model", each.model},
                                                  {"view", each.view.to_json()},
                                                  {"tokens", each.are_tokens},
                                                  {"cached", each.cached},
                                                  {"missing", each.missing}}),
             each.cost);
  report["total"] = {{"flops", total.flops}, {"bytes", total.bytes}};

  const fs::path& cache = plan.workspace.cache;
  if (const auto room = static_cast<double>(fs::space(cache).available); total.bytes > room)
    found.push_back({.severity = Severity::warning,
                     .text = fmt::format("{} has only {:.3g} GB free", cache.string(), room / 1e9)});
  std::ranges::stable_sort(found, std::greater{}, &Finding::severity);
  report["problems"] = Json::array();
  for (const auto& [severity, text] : found) {
    constexpr std::array names = {"note", "warning", "error"};
    report["problems"].push_back(
        {{"severity", names.at(static_cast<std::size_t>(severity))}, {"text", text}});
  }
  report["ok"] = found.empty() || found[0].severity != Severity::error;

  report["requests"] = Json::array();
  for (const auto& [model, counts] : estimate.requests)
    report["requests"].push_back({{"model", model},
                                  {"requests", counts.listed},
                                  {"to_send", counts.to_send},
                                  {"images", counts.images}});
  return report;
}

Json check_together(const RunOptions& options, const Group& world) {
  const Cluster cluster = bind_ranks(world, "cpu", options.threads);
  configure_torch(cluster.placement);
  // The device decides the precision and the cache's folders, so the plan is made as if it were there.
  Cluster intended = cluster;
  const bool on_gpu = options.device == "cuda" || (options.device == "auto" && !visible_gpus().empty());
  if (broadcast(world, on_gpu)) intended.placement.gpus = {0};

  std::vector<Finding> found;
  if (const std::optional<std::string> given = gpu_allocation(); given && options.device == "auto" && !on_gpu)
    found.push_back({.text = fmt::format("the job was given GPUs ({}), but cannot use them: {}", *given,
                                         why_no_gpu(cuda_status()))});
  IdentityMemo memo = open_identity_memo(options.cache, world);
  Plan plan;
  make_plan(plan, options, Goal::check, memo, intended);
  identify_videos(plan, memo, world);
  const Graphs graphs = with_trial_decoding(plan);
  const Estimate estimate = check_and_estimate(graphs, cluster);
  const Names weights = bad_weights(plan, world);
  if (!world.is_root()) return {};

  for (const Graph* graph : graphs) {
    const std::optional<Failure>& failure = graph->state().failure;
    if (failure && std::ranges::count(plan.problems, failure->message) == 0)
      plan.problems.push_back(failure->message);
  }
  for (const std::string& text : plan.warnings)
    found.push_back({.severity = Severity::warning, .text = text});
  for (const Names& problems : {plan.problems, weights, bad_features(plan)}) {
    for (const std::string& text : problems) found.push_back({.text = text});
  }
  for (const JobDataset& dataset : plan.datasets) add_findings(plan, dataset, found);
  return describe_plan(plan, estimate, std::move(found));
}

}  // namespace

Json check_job(const RunOptions& options, const Group& world) {
  const Watchdog watchdog = watch(options, world);
  Json report;
  world.together([&] { report = check_together(options, world); });
  return report;
}

}  // namespace reelmark::app
