#include "report/texts.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

// The evaluation's name, and whatever tells this entry from the others of that evaluation.
std::string evaluation_label(const Json& entry, const Json& report) {
  Sweep others;
  bool views_differ = false;
  for (const char* list : {"comparisons", "unpaired"}) {
    for (const Json& other : report[list]) {
      if (other["evaluation"] != entry["evaluation"]) continue;
      others.add(other["settings"]);
      views_differ |= other["view"] != entry["view"];
    }
  }
  return trimmed(fmt::format("{} {} {}", to_plain_text(entry["evaluation"]), others.point(entry["settings"]),
                             views_differ ? view_cell(entry["view"]) : ""));
}

std::string runs_text(const Json& report) {
  if (report["comparisons"].empty()) return "There is no earlier model yet.\n";
  std::vector<Names> lines = {
      {"evaluation", "dataset", "metric", "base", "", "new", "", "difference", "on", "verdict", ""}};
  std::size_t regressions = 0;
  for (const Json& pair : report["comparisons"]) {
    const auto shown = [&](const char* key) {
      return metric_text(to_plain_text(pair["metric"]), pair[key], 2);
    };
    const auto with_sign = [&](const char* key) {
      return (shown(key).starts_with('-') ? "" : "+") + shown(key);
    };
    regressions += pair["regression"] == true ? 1 : 0;
    lines.push_back({evaluation_label(pair, report), pair["dataset"], pair["metric"], pair["base_model"],
                     shown("base"), pair["new_model"], shown("new"),
                     fmt::format("{} [{}, {}]", with_sign("difference"), with_sign("low"), with_sign("high")),
                     to_text(pair["paired"]) + ' ' + to_plain_text(pair["unit"]),
                     pair["regression"] == true ? "REGRESSION" : to_plain_text(pair["verdict"]),
                     fmt::to_string(fmt::join(pair["notes"].get<Names>(), "; "))});
  }
  std::string text = aligned(lines);
  for (const Json& row : report["unpaired"]) {
    text += fmt::format("not paired: {} of {} on {}: {}\n", evaluation_label(row, report),
                        to_plain_text(row["new_model"]), to_plain_text(row["dataset"]),
                        to_plain_text(row["cause"]));
  }
  return text + fmt::format("{} of {:g} points or more. The intervals hold together at 95 %, over {}.\n",
                            counted(regressions, "regression"), 100 * report["min_drop"].get<double>(),
                            counted(report["corrected_for"], "comparison"));
}

std::string features_text(const Json& report) {
  std::string text =
      fmt::format("{} in both, {} only in the first, {} only in the second; {} with another label or split\n",
                  counted(report["paired"], "video"), to_text(report["only_in_base"]),
                  to_text(report["only_in_new"]), to_text(report["other_label_or_split"]));
  if (report.contains("cosine")) {
    std::vector<Names> lines = {{"per video", "least", "median", "most"}};
    for (const char* measure : {"cosine", "relative_distance"}) {
      Names& cells = lines.emplace_back(Names{measure});
      for (const Json& value : report[measure]) cells.push_back(fmt::format("{:.6g}", value.get<double>()));
    }
    text += aligned(lines) + fmt::format("largest difference of a value: {:.6g}; furthest apart: {}\n",
                                         report["largest_difference"].get<double>(),
                                         to_plain_text(report["furthest"]));
  } else {
    text += fmt::format("the widths differ: {}\n", to_text(report["widths"]));
  }
  if (!report.contains("recipe_differences"))
    return text + "the recipes cannot be compared, as a file has none\n";
  std::vector<Names> lines = {{"recipe", "first", "second"}};
  for (const Json& each : report["recipe_differences"])
    lines.push_back({each["key"], to_plain_text(each["base"]), to_plain_text(each["new"])});
  return text + (lines.size() > 1 ? aligned(lines) : "the recipes are the same\n");
}

std::string duration_cell(double seconds) {
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 2 * 86400 ? fmt::format("{:.0f} h", seconds / 3600)
                             : fmt::format("{:.0f} days", seconds / 86400);
}

std::string contents_cell(const Json& entry) {
  const Json& recipe = entry["recipe"];
  if (!recipe.contains("architecture") || !recipe.contains("view")) return "";
  return fmt::format("{} {:.8} {} {}", to_plain_text(recipe["architecture"]), recipe.value("weights", ""),
                     view_cell(recipe["view"]), recipe.value("precision", ""));
}

// Each folder gets a line. Single files are too many for that, so they are summed by kind.
std::string entries_table(const Json& entries) {
  Json merged = Json::object();
  for (const Json& entry : entries) {
    Json& line = merged[to_plain_text(entry[entry["is_folder"] == true ? "path" : "kind"])];
    const Json before = std::exchange(line, entry);
    if (before.is_null()) continue;
    for (const char* key : {"files", "bytes"})
      line[key] = line[key].get<std::uint64_t>() + before[key].get<std::uint64_t>();
  }
  std::vector<Names> lines = {{"entry", "files", "size", "unused for", "holds"}};
  for (const auto& [name, entry] : merged.items())
    lines.push_back({name, to_text(entry["files"]), amount(entry["bytes"], "B"),
                     duration_cell(entry["idle_seconds"]), contents_cell(entry)});
  return entries.empty() ? "" : aligned(lines);
}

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

std::string comparison_text(const Json& report) {
  if (report["kind"] != "runs") return features_text(report);
  std::string text = runs_text(report);
  for (const Json& cause : report.value("stale", Json::array()))
    text += "STALE: " + to_plain_text(cause) + '\n';
  return text;
}

std::string cache_text(const Json& report) {
  const std::string total = amount(report["bytes"], "B");
  if (report["action"] == "list")
    return entries_table(report["entries"]) +
           fmt::format("{} in {}\n", total, to_plain_text(report["cache"]));
  if (report["action"] == "prune") {
    return entries_table(report["entries"]) +
           fmt::format("{} {}, leaving {}\n", report["dry_run"] == true ? "would remove" : "removed", total,
                       amount(report["bytes_left"], "B"));
  }
  std::string text;
  for (const Json& damage : report["damaged"]) text += to_plain_text(damage["cause"]) + '\n';
  return text + fmt::format("{} read ({}), {} damaged{}\n", counted(report["files"], "file"), total,
                            report["damaged"].size(),
                            report["removed"] == true && !report["damaged"].empty() ? " and removed" : "");
}

std::string score_text(const Json& report, std::size_t max_rows) {
  std::string text = fmt::format("{}, by the {} evaluator", to_plain_text(report["task"]),
                                 to_plain_text(report["evaluator"]));
  for (const Json& name : report["correct"]) text += ", with " + to_plain_text(name) + " corrected";
  std::vector<Names> lines;
  for (const auto& [name, metric] : report["metrics"].items()) {
    const auto cell = [&](const char* key) { return score_cell(name, metric[key]); };
    const bool has_interval = metric["low"] < metric["high"];
    lines.push_back(
        {name, cell("value"), has_interval ? fmt::format("[{}, {}]", cell("low"), cell("high")) : ""});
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
