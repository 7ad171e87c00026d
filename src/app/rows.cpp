#include "app/rows.hpp"

#include <fmt/ranges.h>

#include <unordered_map>

#include "app/evaluation.hpp"
#include "data/groups.hpp"
#include "models/model.hpp"
#include "engine/memory.hpp"
#include "core/bytes.hpp"
#include "tasks/tracks/tracking.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to a task changes its scores or outcomes.
constexpr int scoring_version = 2;

// Which videos, with which content, labels and splits. Paths and ids play no part.
Digest data_digest(const Demand& demand) {
  const Source& source = *demand.source;
  Digest digest = source.dataset.annotations ? source.dataset.annotations->content : Digest{};
  for (const std::size_t index : demand.videos) {
    if (demand.failed(index)) continue;
    const Video& video = source.dataset.videos[index];
    const std::vector<Digest>& contents = source.holds_features ? source.identities : source.contents;
    if (demand.opens_videos())
      digest = digest.then((demand.tracked ? demand.tracked->keys : contents)[index]);
    digest = digest.then(fmt::format("{} {}", video.label, name_of(video.split)));
    for (const Action& action : video.actions) digest = digest.then(std::to_string(action.label));
  }
  return digest;
}

// Which ids, with which classes and splits, whatever they hold. Rows that agree in it were asked the same.
Digest list_digest(const Demand& demand) {
  const Dataset& dataset = demand.source->dataset;
  Digest digest = digest_of(to_text(dataset.classes));
  if (dataset.annotations) digest = digest.then(dataset.annotations->content);
  for (const std::size_t index : demand.videos) {
    if (demand.failed(index)) continue;
    const Video& video = dataset.videos[index];
    digest = digest.then(fmt::format("{} {} {}", video.id, video.label, name_of(video.split)));
    for (const auto& [label, when] : video.actions)
      digest = digest.then(fmt::format("{} {} {}", label, when.start, when.end));
  }
  return digest;
}

// Says which of the scored videos are clips of one recording, since those change together between models.
Json with_groups(Json outcomes, const Demand& demand) {
  if (!outcomes.contains("ids")) return outcomes;
  const Dataset& dataset = demand.source->dataset;
  std::unordered_map<std::string_view, std::size_t> places;
  for (const std::size_t video : demand.videos) places.emplace(dataset.videos[video].id, video);
  std::vector<std::size_t> scored;
  for (const Json& id : outcomes["ids"]) {
    const auto found = places.find(id.get_ref<const std::string&>());
    if (found == places.end()) return outcomes;  // The ids are those of questions.
    scored.push_back(found->second);
  }
  const std::vector<int> groups = group_numbers(dataset, scored);
  if (!groups.empty() && std::cmp_less(std::ranges::max(groups) + 1, groups.size()))
    outcomes["groups"] = groups;
  return outcomes;
}

// A baseline is known by its name and its files.
Digest weights_digest(const Demand& demand, const Task& task) {
  if (demand.member != nullptr) return demand.member->weights;
  return demand.baseline.empty() ? demand.source->identities[0] : task.inputs().then(demand.baseline);
}

}  // namespace

Digest row_key(const Plan& plan, const Unit& unit) {
  const Demand& demand = plan.demands[unit.demand];
  const Dataset& dataset = demand.source->dataset;
  // The names and the keys as written are in it because a row tells of them.
  return digest_of(to_text(Json::array({scoring_version, reelmark_version(), unit.evaluation, unit.written,
                                        unit.task->settings(),
                                        demand.member != nullptr ? demand.member->network->name : "",
                                        demand.recipe, plan.on_gpu, dataset.benchmark, dataset.fold})))
      .then(data_digest(demand))
      .then(list_digest(demand))
      .then(bytes_of(group_numbers(dataset, demand.videos)))
      .then(unit.is_altered() ? unit.task->inputs().then(std::to_string(static_cast<int>(*unit.order)))
                              : unit.task->inputs());
}

Result make_result(const Plan& plan, const Unit& unit, const Json& outcome) {
  const Demand& demand = plan.demands[unit.demand];
  const Member* member = demand.member;
  const bool failed = outcome.contains("error");
  const TaskData data = without_features(plan, unit);
  const bool has_model = member != nullptr && member->has_weights();
  Json view = has_model ? demand.view.to_json() : Json::object();
  const Digest protocol = digest_of(to_text(Json::array({unit.kind->name, unit.task->settings(), view})));
  if (!demand.view_name.empty()) view["name"] = demand.view_name;

  Json row = {{"evaluation", unit.evaluation}, {"task", unit.kind->name}, {"model", demand.model_name()}};
  if (member != nullptr && member->step) row["step"] = *member->step;
  if (has_model) row["architecture"] = member->identity["architecture"];
  if (data.endpoint != nullptr) row.update({{"architecture", "served"}, {"served", member->identity}});
  row["dataset"] = demand.source->name;
  row["status"] = std::ranges::any_of(demand.videos, data.failed) ? "partial" : "ok";
  if (failed)
    row.update(
        {{"status", "failed"}, {"error", with_memory_advice(outcome["error"], unit.kind->memory_advice)}});
  row.update({{"settings", unit.task->settings()},
              {"view", view},
              {"chosen", outcome.value("chosen", Json::object())},
              {"hashes",
               {{"weights", weights_digest(demand, *unit.task).hex()},
                {"data", data_digest(demand).hex()},
                {"protocol", protocol.hex()},
                {"list", list_digest(demand).hex()}}},
              {"primary_metric", unit.task->primary_metric()},
              {"metrics", outcome.value("metrics", Json::object())},
              {"counts", unit.task->counts(data)},
              {"seconds", outcome.value("seconds", 0.0)}});
  if (failed) row["counts"]["scored"] = 0;
  if (has_model) {
    row["precision"] = member->network->precision;
    if (const Names assumed = member->network->model->assumptions(demand.view); !assumed.empty())
      row["assumed"] = assumed;
  }
  if (const auto& split = demand.source->published; split && unit.kind->name == "few_shot")
    row["published_split"] = {{"name", split->name}, {"exact", split->exact}, {"note", split->note}};
  if (const std::string& benchmark = demand.source->dataset.benchmark; !benchmark.empty()) {
    const auto is_note = [](const Finding& finding) { return finding.severity == Finding::Severity::note; };
    row["benchmark"] = {{"name", benchmark},
                        {"fold", demand.source->dataset.fold},
                        {"as_published", std::ranges::all_of(plan.findings.at(demand.source), is_note)}};
  }
  if (!unit.leak.is_null()) row["leak"] = unit.leak;
  if (outcome.contains("reused")) row["reused"] = true;
  row.update(outcome.value("details", Json::object()));
  return {.row = row,
          .outcomes = with_groups(outcome.value("outcomes", Json()), demand),
          .bad_input = outcome.contains("bad_input")};
}

}  // namespace reelmark
