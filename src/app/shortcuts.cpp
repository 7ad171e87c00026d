#include "app/shortcuts.hpp"
#include <cmath>
#include <set>
#include "report/results/shortcuts.hpp"
#include "core/csv.hpp"
#include "core/files.hpp"

namespace reelmark {

namespace {

// With the videos that are learned from, so that it serves as a dataset by itself.
std::string list_of(const Demand& demand, const Names& unsolved, bool with_training) {
  const Dataset& dataset = demand.source->dataset;
  const std::set<std::string> wanted(unsolved.begin(), unsolved.end());
  std::string list = csv_line({"id", "path", "label", "split", "start", "end"});
  for (const std::size_t index : demand.videos) {
    const Video& video = dataset.videos[index];
    if (demand.failed(index) ||
        (!wanted.contains(video.id) && (!with_training || video.split == Split::test)))
      continue;
    const auto time = [&](double seconds) {
      return video.segment.whole() || std::isinf(seconds) ? "" : fmt::to_string(seconds);
    };
    list += csv_line({video.id, fs::absolute(video.path).string(), dataset.classes[video.label],
                      name_of(video.split), time(video.segment.start), time(video.segment.end)});
  }
  return list;
}

void fold(const Plan& plan, const Unit& unit, Result& whole, std::span<const Result> altered) {
  if (whole.row.contains("error")) return;
  for (const Result& result : altered) {
    if (result.row.contains("error"))
      return whole.row.update(
          {{"status", "partial"},
           {"error", "the shortcut audit failed: " + to_plain_text(result.row["error"])}});
  }
  const Demand& demand = plan.demands[unit.demand];
  const Dataset& dataset = demand.source->dataset;
  std::unordered_map<std::string_view, int> labels;
  for (const Video& video : dataset.videos) labels.emplace(video.id, video.label);
  ShortcutAudit audit =
      audit_shortcuts(whole, altered, [&](const std::string& id) { return dataset.classes[labels.at(id)]; });
  if (audit.unsolved) {
    const std::string list =
        list_of(demand, *audit.unsolved, unit.kind->audit == TaskKind::Audit::test_split);
    // Named by its content, so that it never replaces the list of an earlier run.
    const std::string file =
        fmt::format("unsolved/{}/{}/{}-{:.8}.csv", unit.evaluation, demand.model_name(), demand.source->name,
                    digest_of(list).then(to_text(whole.row["hashes"]["protocol"])).hex());
    write_atomically(plan.out / file, list);
    audit.report["list_file"] = file;
  }
  whole.row["shortcuts"] = std::move(audit.report);
}

}  // namespace

void plan_audit(Plan& plan, const Setting& asked, Unit unit, const Wish& wish, const Placement& placement) {
  if (wish.source.holds_features)
    asked.reject(fmt::format("the audit needs videos, and the dataset {} holds features", wish.source.name));
  if (wish.needs.tracking) asked.reject("Trokens' tracks cannot be audited");
  std::vector<std::size_t> scored = wish.videos;
  if (unit.kind->audit == TaskKind::Audit::test_split)
    std::erase_if(scored,
                  [&](std::size_t video) { return wish.source.dataset.videos[video].split != Split::test; });
  for (const auto order :
       {View::Order::forward, View::Order::single, View::Order::shuffled, View::Order::reversed}) {
    unit.order = order;
    if (unit.is_altered() && !wish.needs.pixels)
      unit.altered_demand = add_demand(plan,
                                       {.source = wish.source,
                                        .member = wish.member,
                                        .view = wish.view,
                                        .videos = scored,
                                        .needs = wish.needs,
                                        .order = order},
                                       placement);
    plan.units.push_back(unit);
  }
}

void fold_shortcuts(const Plan& plan, std::vector<Result>& results) {
  std::vector<Result> folded;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Unit& unit = plan.units[i];
    if (unit.is_altered()) continue;
    if (unit.order) fold(plan, unit, results[i], std::span(results).subspan(i + 1, shortcut_names.size()));
    folded.push_back(std::move(results[i]));
  }
  results = std::move(folded);
}

}  // namespace reelmark
