#include "report/check_text.hpp"

#include <fmt/ranges.h>

#include <map>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

std::string amount_at(const Json& entry, const char* key, std::string_view unit) {
  const double value = entry.value(key, 0.0);
  return value == 0 ? "-" : amount(value, unit);
}

std::string row_sweep_point(const Json& plan, const Json& row) {
  Sweep others;
  for (const Json& other : plan) {
    if (other["evaluation"] == row["evaluation"] && other["model"] == row["model"] &&
        other["dataset"] == row["dataset"])
      others.add(other["settings"]);
  }
  return others.point(row["settings"]);
}

std::string plan_table(const Json& plan) {
  std::vector<Names> lines = {
      {"evaluation", "task", "model", "dataset", "videos", "recipe", "training", "disk", ""}};
  for (const Json& row : plan) {
    lines.push_back({row["evaluation"], row["task"], row["model"], row["dataset"], to_text(row["videos"]),
                     row["settings"].value("recipe", "-"),
                     row.value("cached", false) ? "cached" : amount_at(row, "flops", "FLOP"),
                     amount_at(row, "bytes", "B"), row_sweep_point(plan, row)});
  }
  return plan.empty() ? "" : "plan: " + counted(plan.size(), "row") + '\n' + aligned(lines) + '\n';
}

std::string features_table(const Json& features) {
  std::vector<Names> lines = {{"model", "view", "cached", "to compute", "compute", "disk"}};
  for (const Json& entry : features) {
    const std::string kind = entry.value("tokens", false) ? ", tokens" : "";
    lines.push_back({entry["model"], view_cell(entry["view"]) + kind, to_text(entry["cached"]),
                     to_text(entry["missing"]), amount_at(entry, "flops", "FLOP"),
                     amount_at(entry, "bytes", "B")});
  }
  return features.empty() ? "" : "features, in videos\n" + aligned(lines) + '\n';
}

std::string requests_table(const Json& requests) {
  std::vector<Names> lines = {{"model", "requests", "to send", "images in those"}};
  for (const Json& entry : requests)
    lines.push_back(
        {entry["model"], to_text(entry["requests"]), to_text(entry["to_send"]), to_text(entry["images"])});
  return requests.empty() ? "" : "requests\n" + aligned(lines) + '\n';
}

}  // namespace

std::string check_text(const Json& report) {
  std::string text = plan_table(report["plan"]) + features_table(report["features"]) +
                     requests_table(report.value("requests", Json::array()));
  if (report["total"]["flops"] > 0 || report["total"]["bytes"] > 0) {
    text += fmt::format("needs {} and {} of disk\n\n", amount_at(report["total"], "flops", "FLOP"),
                        amount_at(report["total"], "bytes", "B"));
  }
  std::map<std::string, std::size_t> counts;
  for (const Json& problem : report["problems"]) {
    ++counts[problem["severity"]];
    text += fmt::format("{}: {}\n", to_plain_text(problem["severity"]), to_plain_text(problem["text"]));
  }
  return text +
         fmt::format("{}, {}\n", counted(counts["error"], "error"), counted(counts["warning"], "warning"));
}

}  // namespace reelmark::report
