#include <fmt/format.h>

#include <cmath>

#include "report/columns.hpp"
#include "report/texts.hpp"

namespace reelmark::report {
namespace {

std::string score_cell(std::string_view name, const Json& value) {
  if (value.is_number_integer() || value.is_string()) return to_plain_text(value);
  return value.is_null() || std::isnan(value.get<double>()) ? "undefined" : metric_text(name, value, 2);
}

std::string breakdown_text(const std::string& title, const Json& rows, const std::string& primary_metric) {
  Names keys;
  std::vector<Names> lines(1);
  for (const auto& [key, value] : rows[0].items()) {
    if (value.is_array()) continue;
    keys.push_back(key);
    lines[0].push_back(key == "name" ? title : key == "value" ? primary_metric : key);
  }
  for (const Json& row : rows) {
    lines.emplace_back();
    for (std::size_t i = 0; i < keys.size(); ++i)
      lines.back().push_back(score_cell(lines[0][i], row.at(keys[i])));
  }
  return aligned(lines);
}

}  // namespace

std::string score_text(const Json& report, std::size_t max_rows) {
  std::string text = fmt::format("{}, by the {} evaluator", to_plain_text(report["task"]),
                                 to_plain_text(report["evaluator"]));
  for (const Json& name : report["correct"]) text += ", with " + to_plain_text(name) + " corrected";
  std::vector<Names> lines;
  for (const auto& [name, metric] : report["metrics"].items()) {
    lines.push_back({name, score_cell(name, metric["value"])});
    lines.back().push_back(
        metric["low"] < metric["high"]
            ? fmt::format("[{}, {}]", score_cell(name, metric["low"]), score_cell(name, metric["high"]))
            : "");
  }
  for (const auto& [name, count] : report["counts"].items()) {
    if (count != 0 || name == "scored") lines.push_back({name, to_plain_text(count), ""});
  }
  text += '\n' + aligned(lines);
  for (const auto& [title, rows] : report["breakdowns"].items()) {
    if (rows.size() > max_rows) {
      text += fmt::format("\n  --all adds the {} rows by {}\n", rows.size(), title);
    } else if (!rows.empty()) {
      text += '\n' + breakdown_text(title, rows, report["primary_metric"]);
    }
  }
  return text;
}

}  // namespace reelmark::report
