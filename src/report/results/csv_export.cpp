#include "report/results/csv_export.hpp"

#include <algorithm>

#include "core/csv.hpp"
#include "report/results/shortcuts.hpp"

namespace reelmark::report {
namespace {

Json leading_cells(const Json& entry) {
  Json cells;
  for (const char* key : {"evaluation", "task", "model", "step", "dataset", "status", "primary_metric"})
    cells[key] = entry.value(key, Json());
  return cells;
}

}  // namespace

Json csv_cells(const Row& row) {
  const Json json = row;
  Json cells = leading_cells(json);
  const auto add_group = [&](const std::string& prefix, const Json& group) {
    for (const auto& [name, value] : group.items()) cells[prefix + '.' + name] = value;
  };
  const auto add_interval = [&](const auto& interval) {
    cells.update({{interval.name + "_low", interval.low}, {interval.name + "_high", interval.high}});
  };
  const Json primary = json["metrics"].value(row.primary_metric, Json::object());
  for (const char* key : {"value", "low", "high"}) cells[key] = primary.value(key, Json());
  for (const Metric& metric : row.metrics) {
    cells[metric.name] = metric.value;
    add_interval(metric);
  }
  for (const char* group : {"counts", "settings", "chosen", "view"}) add_group(group, json[group]);
  if (!primary.empty()) std::ranges::for_each(row.primary().intervals, add_interval);
  for (const char* group : {"published_split", "flops", "benchmark", "leak", "recipe", "usage"})
    add_group(group, json.value(group, Json()));
  for (const std::string& name : shortcut_names)
    add_group("shortcuts." + name, row.detail("/shortcuts/" + name));
  cells["architecture"] = row.architecture;
  return cells;
}

Json csv_cells(const Skipped& entry) {
  Json cells = leading_cells(entry);
  cells.update({{"status", "skipped"}, {"reason", entry.reason}});
  return cells;
}

std::string results_csv(const std::vector<Json>& lines) {
  Names columns;
  for (const Json& line : lines) {
    for (const auto& cell : line.items()) {
      if (std::ranges::count(columns, cell.key()) == 0) columns.push_back(cell.key());
    }
  }
  std::string text = csv_line(columns);
  for (const Json& line : lines) {
    Names cells;
    for (const std::string& column : columns) {
      const Json cell = line.value(column, Json());
      cells.push_back(cell.is_null() ? "" : to_plain_text(cell));
    }
    text += csv_line(cells);
  }
  return text;
}

}  // namespace reelmark::report
