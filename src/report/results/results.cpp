#include "report/results/results.hpp"

#include <algorithm>

#include <fmt/format.h>
#include "report/results/earlier_results.hpp"
#include "report/results/shortcuts.hpp"
#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/hash.hpp"

namespace reelmark {
namespace {

Json versioned(int format, const Json& content) {
  Json file = {{"format", format}};
  file.update(content);
  return file;
}

// A row as cells by column name. The primary metric is also given as value, low and high.
Json flattened(const Json& row) {
  Json cells = row.value("standing", Json::object());
  for (const char* key : {"evaluation", "task", "model", "step", "dataset", "status", "primary_metric"}) {
    cells[key] = row.value(key, Json());
  }
  if (row["status"] == "skipped") {
    cells["reason"] = row["reason"];
    return cells;
  }
  const Json primary = row["metrics"].value(row["primary_metric"].get<std::string>(), Json::object());
  for (const char* key : {"value", "low", "high"}) cells[key] = primary.value(key, Json());
  for (const auto& [name, metric] : row["metrics"].items()) {
    cells[name] = metric["value"];
    cells[name + "_low"] = metric["low"];
    cells[name + "_high"] = metric["high"];
  }
  for (const char* group : {"counts", "settings", "chosen", "view"}) {
    for (const auto& [name, value] : row[group].items()) cells[group + ("." + name)] = value;
  }
  const Json intervals = primary.value("intervals", Json::object());
  for (const auto& [name, interval] : intervals.items()) {
    cells[name + "_low"] = interval.at("low");
    cells[name + "_high"] = interval.at("high");
  }
  for (const char* group : {"published_split", "flops", "benchmark", "leak", "recipe", "usage"}) {
    if (!row.contains(group)) continue;
    for (const auto& [name, value] : row[group].items()) cells[group + ("." + name)] = value;
  }
  for (const std::string& shortcut : row.contains("shortcuts") ? shortcut_names : Names()) {
    for (const auto& [name, value] : row["shortcuts"].at(shortcut).items())
      cells[fmt::format("shortcuts.{}.{}", shortcut, name)] = value;
  }
  cells["architecture"] = row.value("architecture", Json());
  return cells;
}

}  // namespace

std::string results_csv(const Json& rows) {
  std::vector<Json> flat;
  Names columns;
  for (const Json& row : rows) {
    flat.push_back(flattened(row));
    for (const auto& cell : flat.back().items()) {
      if (std::ranges::count(columns, cell.key()) == 0) columns.push_back(cell.key());
    }
  }
  std::string text = csv_line(columns);
  for (const Json& row : flat) {
    Names cells;
    for (const std::string& column : columns) {
      const Json cell = row.value(column, Json());
      cells.push_back(cell.is_null() ? "" : to_plain_text(cell));
    }
    text += csv_line(cells);
  }
  return text;
}

Json to_json(const std::vector<Metric>& metrics) {
  Json json = Json::object();
  for (const Metric& metric : metrics) {
    json[metric.name] = {{"value", metric.value},
                         {"low", metric.low},
                         {"high", metric.high},
                         {"higher_is_better", metric.higher_is_better},
                         {"intervals", Json::object()}};
    for (const Interval& interval : metric.intervals)
      json[metric.name]["intervals"][interval.name] = {{"low", interval.low}, {"high", interval.high}};
  }
  return json;
}

Json write_results(const fs::path& out, const Json& run, std::vector<Result> results) {
  Json document = versioned(results_format, run);
  Json& rows = document["results"] = Json::array();
  for (Result& result : results) {
    Json& row = result.row;
    if (!result.outcomes.is_null()) {
      // Named by its content too, so that it never replaces the outcomes of an earlier run.
      const std::string text = to_text(versioned(outcomes_format, result.outcomes)) + '\n';
      const Digest name =
          digest_of(to_text(Json::array({row["model"], row["dataset"], row["hashes"]}))).then(text);
      const std::string file =
          "outcomes/" + to_plain_text(row["evaluation"]) + "-" + name.hex().substr(0, 12) + ".json";
      write_atomically(out / file, text);
      row["outcomes"] = file;
    }
    rows.push_back(std::move(row));
  }
  keep_earlier_results(out, rows);
  Json lines = rows;
  for (const Json& entry : document.value("skipped", Json::array()))
    lines.emplace_back(entry)["status"] = "skipped";
  write_atomically(out / "results.csv", results_csv(lines));
  write_atomically(out / "results.json", to_text(document, 2) + '\n');
  return document;
}

}  // namespace reelmark
