#include "app/check.hpp"

#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>

#include "app/bad_videos.hpp"
#include "app/evaluation.hpp"
#include "app/execution.hpp"
#include "app/features.hpp"
#include "app/identities.hpp"
#include "dist/gpu_access.hpp"
#include "dist/gpus.hpp"
#include "models/model.hpp"
#include "store/feature_file.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "app/replies.hpp"
#include "app/stages.hpp"
#include "app/surveys.hpp"
#include "app/tracks.hpp"
#include "app/trial.hpp"

namespace reelmark {
namespace {

using Severity = Finding::Severity;

// While it lives, the log's warnings go to a list instead.
class WarningList {
 public:
  WarningList() {
    const auto sink =
        std::make_shared<spdlog::sinks::callback_sink_mt>([this](const spdlog::details::log_msg& message) {
          const std::string text(message.payload.begin(), message.payload.end());
          if (message.level != spdlog::level::warn) return usual_->log(message.level, text);
          if (std::ranges::count(texts_, text) == 0) texts_.push_back(text);
        });
    spdlog::set_default_logger(std::make_shared<spdlog::logger>("check", sink));
  }
  WarningList(const WarningList&) = delete;
  WarningList& operator=(const WarningList&) = delete;
  ~WarningList() { spdlog::set_default_logger(usual_); }

  const Names& texts() const { return texts_; }

 private:
  std::shared_ptr<spdlog::logger> usual_ = spdlog::default_logger();
  Names texts_;
};

// Each rank tries some of the members.
Names bad_weights(const Plan& plan, const Group& world) {
  Names own;
  int index = 0;
  for (const Member& member : plan.members) {
    try {
      if (index++ % world.size() == world.rank() && member.has_weights()) try_member(plan, member);
    } catch (const InputError& error) {
      own.emplace_back(error.what());
    }
  }
  Names all;
  for (const std::string& part : world.gather_bytes(to_text(own))) {
    for (const Json& problem : Json::parse(part)) all.push_back(problem);
  }
  return all;
}

// A run finds NaN only in the rows that it evaluates.
Names bad_features(const Plan& plan) {
  Names problems;
  for (const Source& source : plan.sources) {
    try {
      if (source.holds_features) read_mean_features(source.dataset.source, source.needed);
    } catch (const InputError& error) {
      if (std::ranges::count(plan.findings.at(&source), error.what(), &Finding::text) == 0)
        problems.emplace_back(error.what());
    }
  }
  return problems;
}

void add_findings(const Plan& plan, const Source& source, std::vector<Finding>& found) {
  const auto add = [&](Severity severity, const std::string& text) {
    found.push_back({.severity = severity, .text = fmt::format("dataset {}: {}", source.name, text)});
  };
  for (const auto& [severity, text] : plan.findings.at(&source)) add(severity, text);
  const std::optional<std::string> excess = excess_of_bad_videos(plan, source);
  for (const auto& [video, cause] : bad_videos_of(plan, source))
    add(excess ? Severity::error : Severity::warning, name_of_video(source, video) + ": " + cause);
  if (excess) add(Severity::note, *excess);
  for (const auto& [video, frames] : source.damaged)
    add(Severity::note, name_of_video(source, video) + ": " + note_of_damage(frames));
}

Json describe_units(const Plan& plan) {
  Json units = Json::array();
  for (const Unit& unit : plan.units) {
    if (unit.is_altered()) continue;
    const Demand& demand = plan.demands[unit.demand];
    Json& json = units.emplace_back(Json{{"evaluation", unit.evaluation},
                                         {"task", unit.kind->name},
                                         {"model", demand.model_name()},
                                         {"dataset", demand.source->name},
                                         {"videos", demand.videos.size()},
                                         {"settings", unit.task->settings()}});
    std::optional<CostEstimate> effort = unit.task->effort(without_features(plan, unit));
    if (effort && &plan.units[unit.original] != &unit) effort = {.cached = true};
    if (effort) json.update({{"cached", effort->cached}, {"flops", effort->flops}, {"bytes", effort->bytes}});
  }
  return units;
}

Json describe_features(const Plan& plan) {
  Json features = Json::array();
  const std::vector<Backlog> backlog = feature_backlog(plan);
  for (std::size_t i = 0; i < backlog.size(); ++i) {
    const Extractor& extractor = plan.extractors[i];
    const Backbone::Cost cost = extractor.network->model->cost(extractor.view);
    const double inputs = static_cast<double>(backlog[i].missing.size()) * extractor.view.inputs();
    features.push_back(
        {{"model", extractor.network->name},
         {"view", extractor.view.to_json()},
         {"cached", backlog[i].cached},
         {"missing", backlog[i].missing.size()},
         {"flops", inputs * cost.flops},
         {"bytes", inputs * static_cast<double>(4 * cost.width * (1 + (extractor.steps ? cost.steps : 0)))}});
  }
  return features;
}

Json describe_plan(const Plan& plan, std::vector<Finding> found) {
  Json report = {{"format", 1}, {"plan", describe_units(plan)}, {"features", describe_features(plan)}};
  for (const char* key : {"flops", "bytes"}) {
    double total = 0;
    for (const char* part : {"plan", "features"}) {
      for (const Json& entry : report[part]) total += entry.value(key, 0.0);
    }
    report["total"][key] = total;
  }
  if (const auto room = static_cast<double>(fs::space(plan.cache).available);
      report["total"]["bytes"] > room) {
    found.push_back({.severity = Severity::warning,
                     .text = fmt::format("{} has only {:.3g} GB free", plan.cache.string(), room / 1e9)});
  }
  std::ranges::stable_sort(found, std::greater{}, &Finding::severity);
  report["problems"] = Json::array();
  for (const auto& [severity, text] : found) {
    constexpr std::array names = {"note", "warning", "error"};
    report["problems"].push_back(
        {{"severity", names.at(static_cast<std::size_t>(severity))}, {"text", text}});
  }
  report["ok"] = found.empty() || found[0].severity != Severity::error;
  return report;
}

Json examine(const RunOptions& options, const Group& world) {
  const Cluster cluster = bind_ranks(world, "cpu", options.threads);
  configure_torch(cluster.placement);
  // The device decides the precision and the cache's folders, so the plan is made as if it were there.
  Cluster intended = cluster;
  const bool on_gpu = options.device == "cuda" || (options.device == "auto" && !visible_gpus().empty());
  if (!world.broadcast_bytes(on_gpu ? "cuda" : "").empty()) intended.placement.gpus = {0};

  IdentityMemo memo(options.cache);
  std::vector<Finding> found;
  if (const std::optional<std::string> given = gpu_allocation();
      given && options.device == "auto" && !on_gpu) {
    found.push_back({.text = fmt::format("the job was given GPUs ({}), but cannot use them: {}", *given,
                                         why_no_gpu(cuda_status()))});
  }
  Plan plan;
  {
    const WarningList warnings;
    plan = make_plan(options, Goal::check, memo, intended);
    for (const std::string& text : warnings.texts())
      found.push_back({.severity = Severity::warning, .text = text});
  }
  identify_videos(plan, memo, world);
  for (Source& source : plan.sources) {
    if (!source.holds_features) survey_source(plan, source, source.needed, cluster);
  }
  find_mismatches(plan);
  const Names tracks = check_track_files(plan, memo, cluster);
  const Names weights = bad_weights(plan, world);
  const Json requests = estimate_requests(plan, world);
  if (!world.is_root()) return {};

  for (const Names& problems : {plan.problems, tracks, weights, bad_features(plan)}) {
    for (const std::string& text : problems) found.push_back({.text = text});
  }
  for (const Source& source : plan.sources) add_findings(plan, source, found);
  Json report = describe_plan(plan, std::move(found));
  report["requests"] = requests;
  return report;
}

}  // namespace

Json check_job(const RunOptions& options, const Group& world) {
  const Watchdog watchdog = watch(options, world);
  Json report;
  world.together([&] { report = examine(options, world); });
  return report;
}

}  // namespace reelmark
