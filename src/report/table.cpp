#include "report/table.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "report/columns.hpp"
#include "report/results/shortcuts.hpp"

namespace reelmark {
namespace {

// An interval that was cut off at 0 or 100 % is no longer even on both sides.
std::string margin_text(const Json& interval) {
  const double low = interval["low"];
  const double high = interval["high"];
  if (low < high && (low == 0 || high == 1)) return fmt::format("[{:.2f}, {:.2f}]", 100 * low, 100 * high);
  return fmt::format("± {:.2f}", 50 * (high - low));
}

using Rows = std::vector<Json>;

std::string metric_cell(const Json& row, const std::string& name) {
  if (!row["metrics"].contains(name))
    return row["primary_metric"] == name && row["status"] == "failed" ? "failed" : "-";
  const auto part = [&](const char* key) { return row["metrics"][name][key].get<double>(); };
  if (row["primary_metric"] != name) return figure(name, part("value"));
  if (row["task"] == "few_shot")
    return figure(name, part("value"), 2) + ' ' + margin_text(row["metrics"][name]);
  return fmt::format("{} [{}, {}]", figure(name, part("value")), figure(name, part("low")),
                     figure(name, part("high")));
}

std::string submission_cell(const Json& row) {
  return row["metrics"].empty() ? row.value("submission_file", "") : "";
}

std::string set_cell(const Json& row) {
  return row.contains("set_folder")
             ? fmt::format("{} items in {}", to_text(row["steps"]["items"]), to_plain_text(row["set_folder"]))
             : "";
}

std::string chance_cell(const Json& row) {
  return row["task"] == "benchcheck" && row.contains("chance") ? figure("", row["chance"]) : "";
}

std::string usage_cell(const Json& row) {
  if (!row.contains("usage")) return "";
  const Json& usage = row["usage"];
  return fmt::format("{} + {}", to_text(usage["prompt_tokens"]), to_text(usage["completion_tokens"]));
}

// Those that did not go as the protocol has it.
std::string requests_cell(const Json& row) {
  const Json usage = row.value("usage", Json::object());
  Names parts;
  for (const char* kind : {"failed", "filtered", "unread", "halved"}) {
    if (usage.value(kind, 0) > 0) parts.push_back(fmt::format("{} {}", to_text(usage[kind]), kind));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string status_cell(const Json& row) { return row["status"] == "partial" ? "partial" : ""; }

std::string videos_cell(const Json& row) {
  const Json& counts = row["counts"];
  std::string text = to_text(counts["scored"]);
  if (counts["scored"] != counts["listed"]) text += " of " + to_text(counts["listed"]);
  if (counts.value("train_failed", 0) > 0)
    text += fmt::format(" ({} failed in training)", to_text(counts["train_failed"]));
  return text;
}

std::string pool_cell(const Json& row) {
  const Json interval = row.value("/metrics/accuracy/intervals/video_pool"_json_pointer, Json());
  return interval.is_null() ? "" : margin_text(interval);
}

std::string leak_cell(const Json& row) {
  if (!row.contains("leak")) return "";
  return counted(row["leak"]["videos"], "video") + (row["leak"]["published"] == true ? ", as published" : "");
}

std::string split_cell(const Json& row) {
  if (!row.contains("published_split")) return "";
  const Json& split = row["published_split"];
  const std::string name = split["name"];
  return split["exact"] == true || name.starts_with("finegym") ? name : "not quite " + name;
}

std::string cost_cell(const Json& row) {
  if (!row.contains("flops")) return "";
  const auto giga = [&](const char* part) {
    const double value = row["flops"][part].get<double>() / 1e9;
    return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
  };
  return giga("head") + " of " + giga("total");
}

// Adds a column, unless no row has anything to say in it.
void add_column(std::vector<Names>& lines, const Rows& rows, const std::string& title,
                std::string (*cell)(const Json&)) {
  if (std::ranges::all_of(rows, &std::string::empty, cell)) return;
  lines[0].push_back(title);
  for (std::size_t i = 0; i < rows.size(); ++i)
    lines[i + 1].push_back(cell(rows[i]).empty() ? "-" : cell(rows[i]));
}

std::string source_cell(const Json& row) { return row.value("/recipe/source"_json_pointer, ""); }

std::string epoch_cell(const Json& row) {
  if (row["settings"].value("select", "last") == "last" || row["chosen"].empty()) return "";
  return fmt::format("{}, chosen on {}", to_text(row["chosen"]["epoch"]), to_plain_text(row["chosen"]["by"]));
}

// A matcher's label, a file's name and a recipe's name stand for many settings.
bool is_shown(const std::string& name, const Rows& rows) {
  if (name == "matcher_settings" || name == "episode_hash") return false;
  if (!rows[0]["settings"].contains("recipe")) return true;
  const Names always = {"recipe",    "train_samples", "subset_rule", "subset_seed", "seed",         "select",
                        "precision", "split",         "evaluator",   "boxes",       "box_threshold"};
  return std::ranges::count(always, name) > 0 || std::ranges::any_of(rows, [&](const Json& row) {
           return std::ranges::count(row.value("/recipe/changed"_json_pointer, Names()), name) > 0;
         });
}

// `lines` are the table's, of which the first `names` cells tell the rows apart.
std::string shortcuts_table(const Rows& rows, const std::vector<Names>& lines, std::ptrdiff_t names) {
  std::vector<Names> audit = {{lines[0].begin(), lines[0].begin() + names}};
  audit[0].insert(audit[0].end(), shortcut_names.begin(), shortcut_names.end());
  audit[0].emplace_back("videos that none solves");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].contains("shortcuts")) continue;
    const Json& found = rows[i]["shortcuts"];
    Names& cells = audit.emplace_back(lines[i + 1].begin(), lines[i + 1].begin() + names);
    for (const std::string& name : shortcut_names) cells.push_back(drop_cell(found[name]));
    cells.push_back(found.contains("list_file") ? fmt::format("{}, in {}", to_text(found["unsolved"]),
                                                              to_plain_text(found["list_file"]))
                                                : "-");
  }
  return audit.size() > 1 ? "points lost to each shortcut\n" + aligned(audit) : "";
}

std::string evaluation_table(const Rows& rows) {
  // Settings that all rows share go in the title, and the others get columns.
  std::string title = to_plain_text(rows[0]["evaluation"]) + ": " + to_plain_text(rows[0]["task"]);
  Json settings = Json::object();
  for (const Json& row : rows) settings.update(row["settings"]);
  Names axes;
  for (const auto& [name, value] : settings.items()) {
    const auto differs = [&](const Json& row) { return row["settings"].value(name, Json()) != value; };
    if (!is_shown(name, rows)) continue;
    if (std::ranges::any_of(rows, differs)) {
      axes.push_back(name);
    } else if (!value.is_structured()) {
      title += fmt::format(", {} {}", name, to_plain_text(value));
    }
  }
  Names metrics;
  for (const Json& row : rows) {
    const auto add = [&](const std::string& metric) {
      if (std::ranges::count(metrics, metric) == 0) metrics.push_back(metric);
    };
    add(row["primary_metric"]);
    for (const auto& metric : row["metrics"].items()) add(metric.key());
  }

  Names header = {"model", "dataset", "view"};
  header.insert(header.end(), axes.begin(), axes.end());
  header.insert(header.end(), metrics.begin(), metrics.end());

  std::vector<Names> lines = {header};
  for (const Json& row : rows) {
    Names cells = {to_plain_text(row["model"]), to_plain_text(row["dataset"]), view_cell(row["view"])};
    for (const std::string& axis : axes)
      cells.push_back(to_plain_text(row["settings"].value(axis, Json("-"))));
    for (const std::string& metric : metrics) cells.push_back(metric_cell(row, metric));
    lines.push_back(cells);
  }
  add_column(lines, rows, "video pool", pool_cell);
  add_column(lines, rows, "status", status_cell);
  add_column(lines, rows, rows[0]["task"] == "benchcheck" ? "n" : "videos", videos_cell);
  add_column(lines, rows, "leak", leak_cell);
  add_column(lines, rows, "chance", chance_cell);
  add_column(lines, rows, "tokens in + out", usage_cell);
  add_column(lines, rows, "requests", requests_cell);
  add_column(lines, rows, "set", set_cell);
  add_column(lines, rows, "published split", split_cell);
  add_column(lines, rows, "GFLOPs", cost_cell);
  add_column(lines, rows, "epoch", epoch_cell);
  add_column(lines, rows, "recipe from", source_cell);
  add_column(lines, rows, "to hand in", submission_cell);
  return title + '\n' + aligned(lines) + shortcuts_table(rows, lines, 3 + std::ssize(axes));
}

}  // namespace

std::string results_table(const Json& rows) {
  std::string text;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(
        first, rows.end(), [&](const Json& row) { return row["evaluation"] != (*first)["evaluation"]; });
    text += (text.empty() ? "" : "\n") + evaluation_table(Rows(first, last));
    first = last;
  }
  return text;
}

}  // namespace reelmark
