#include "report/table.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "report/columns.hpp"
#include "report/results/shortcuts.hpp"

namespace reelmark::report {
namespace {

// An interval that was clipped at 0 or 100 % is not symmetric, so its ends are printed.
std::string margin_text(double low, double high) {
  if (low < high && (low == 0 || high == 1)) return fmt::format("[{:.2f}, {:.2f}]", 100 * low, 100 * high);
  return fmt::format("± {:.2f}", 50 * (high - low));
}

std::string result_cell(const Row& row, const std::string& name) {
  const bool is_primary = row.primary_metric == name;
  const Metric* metric = row.find_metric(name);
  if (metric == nullptr && is_primary && row.failed()) return "failed";
  // Few-shot papers print a mean over episodes with its margin.
  if (metric != nullptr && pool_interval(*metric) != nullptr)
    return metric_cell(row, name, false) + ' ' + margin_text(metric->low, metric->high);
  return metric_cell(row, name, is_primary);
}

std::string detail_text(const Row& row, const std::string& pointer) {
  return row.detail(pointer).is_null() ? "" : to_plain_text(row.detail(pointer));
}

std::string pool_cell(const Row& row) {
  const Interval* pool = row.metrics.empty() ? nullptr : pool_interval(row.primary());
  return pool != nullptr ? margin_text(pool->low, pool->high) : "";
}

std::string videos_cell(const Row& row) {
  std::string text = count_cell(row, "scored");
  if (text != count_cell(row, "listed")) text += " of " + count_cell(row, "listed");
  if (row.counts.value("train_failed", 0) > 0)
    text += " (" + count_cell(row, "train_failed") + " failed in training)";
  return text;
}

std::string leak_cell(const Row& row) {
  return row.leak ? counted(row.leak->videos, "video") + (row.leak->published ? ", as published" : "") : "";
}

std::string tokens_cell(const Row& row) {
  const std::string prompt = detail_text(row, "/usage/prompt_tokens");
  return prompt.empty() ? "" : prompt + " + " + detail_text(row, "/usage/completion_tokens");
}

// Counts the requests that did not go as the protocol says.
std::string requests_cell(const Row& row) {
  Names parts;
  for (const std::string kind : {"failed", "filtered", "unread", "halved"}) {
    if (const Json& count = row.detail("/usage/" + kind); count > 0)
      parts.push_back(to_text(count) + ' ' + kind);
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string set_cell(const Row& row) {
  const std::string folder = detail_text(row, "/set_folder");
  return folder.empty() ? "" : detail_text(row, "/steps/items") + " items in " + folder;
}

// FineGym's splits have no fingerprint, so they are never exact.
std::string split_cell(const Row& row) {
  const auto& split = row.published_split;
  if (!split) return "";
  return split->exact || split->name.starts_with("finegym") ? split->name : "not quite " + split->name;
}

std::string flops_cell(const Row& row) {
  if (!row.detail("/flops/head").is_number()) return "";
  const auto giga = [&](const char* pointer) {
    const double value = row.detail(pointer).get<double>() / 1e9;
    return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
  };
  return giga("/flops/head") + " of " + giga("/flops/total");
}

std::string epoch_cell(const Row& row) {
  if (row.setting("select") == "last" || row.setting("select").is_null() || !row.chosen.contains("by"))
    return "";
  return fmt::format("{}, chosen on {}", to_text(row.chosen.at("epoch")), to_plain_text(row.chosen["by"]));
}

// Hides the settings that a matcher's label, a file's name or a recipe's name already implies.
bool is_shown(const std::string& name, std::span<const Row> rows) {
  if (name == "matcher_settings" || name == "episode_hash") return false;
  if (!rows[0].setting("recipe").is_string()) return true;
  return name == "recipe" || std::ranges::count(settings_beside_recipe, name) > 0 ||
         std::ranges::any_of(rows, [&](const Row& row) {
           return std::ranges::count(row.detail("/recipe/changed"), Json(name)) > 0;
         });
}

// `lines` are those of the main table, whose first `key_columns` cells identify a row.
std::string shortcuts_table(std::span<const Row> rows, const std::vector<Names>& lines,
                            std::ptrdiff_t key_columns) {
  std::vector<Names> audit = {{lines[0].begin(), lines[0].begin() + key_columns}};
  audit[0].insert(audit[0].end(), shortcut_names.begin(), shortcut_names.end());
  audit[0].emplace_back("videos that none solves");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].details.contains("shortcuts")) continue;
    Names& cells = audit.emplace_back(lines[i + 1].begin(), lines[i + 1].begin() + key_columns);
    for (const std::string& name : shortcut_names)
      cells.push_back(drop_cell(rows[i].detail("/shortcuts/" + name)));
    const std::string list = detail_text(rows[i], "/shortcuts/list_file");
    cells.push_back(list.empty() ? "-" : detail_text(rows[i], "/shortcuts/unsolved") + ", in " + list);
  }
  return audit.size() > 1 ? "points lost to each shortcut\n" + aligned(audit) : "";
}

std::string evaluation_table(std::span<const Row> rows) {
  Json settings = Json::object();
  Names metrics;
  for (const Row& row : rows) {
    settings.update(row.settings);
    add_once(metrics, row.primary_metric);
    for (const Metric& metric : row.metrics) add_once(metrics, metric.name);
  }

  std::vector<Names> lines(rows.size() + 1);
  // A column is left out if all its cells are empty.
  const auto add_column = [&](const std::string& title, const std::function<std::string(const Row&)>& cell) {
    if (std::ranges::all_of(rows, &std::string::empty, cell)) return;
    lines[0].push_back(title);
    for (std::size_t i = 0; i < rows.size(); ++i)
      lines[i + 1].push_back(cell(rows[i]).empty() ? "-" : cell(rows[i]));
  };
  add_column("model", &Row::model);
  add_column("dataset", &Row::dataset);
  add_column("view", [](const Row& row) { return view_cell(row.view); });
  // Settings that all rows share go in the title, and the others get columns.
  std::string title = rows[0].evaluation + ": " + rows[0].task;
  for (const auto& [name, value] : settings.get_ref<const Json::object_t&>()) {
    if (!is_shown(name, rows)) continue;
    if (std::ranges::any_of(rows, [&](const Row& row) { return row.setting(name) != value; })) {
      add_column(name, [&](const Row& row) { return to_plain_text(row.settings.value(name, Json("-"))); });
    } else if (!value.is_structured()) {
      title += fmt::format(", {} {}", name, to_plain_text(value));
    }
  }
  const std::ptrdiff_t key_columns = std::ssize(lines[0]);
  for (const std::string& metric : metrics)
    add_column(metric, [&](const Row& row) { return result_cell(row, metric); });
  add_column("video pool", pool_cell);
  add_column("status", [](const Row& row) { return row.partial() ? "partial" : ""; });
  add_column(std::ranges::any_of(rows, scores_questions) ? "n" : "videos", videos_cell);
  add_column("leak", leak_cell);
  add_column("chance",
             [](const Row& row) { return scores_questions(row) ? percent_text(row.detail("/chance")) : ""; });
  add_column("tokens in + out", tokens_cell);
  add_column("requests", requests_cell);
  add_column("set", set_cell);
  add_column("published split", split_cell);
  add_column("GFLOPs", flops_cell);
  add_column("epoch", epoch_cell);
  add_column("recipe from", [](const Row& row) { return detail_text(row, "/recipe/source"); });
  add_column("to hand in",
             [](const Row& row) { return row.metrics.empty() ? detail_text(row, "/submission_file") : ""; });
  return title + '\n' + aligned(lines) + shortcuts_table(rows, lines, key_columns);
}

}  // namespace

std::string results_table(std::span<const Row> rows) {
  std::string text;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last =
        std::find_if(first, rows.end(), [&](const Row& row) { return row.evaluation != first->evaluation; });
    text += (text.empty() ? "" : "\n") + evaluation_table({first, last});
    first = last;
  }
  return text;
}

}  // namespace reelmark::report
