#include "report/results/results.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/csv.hpp"
#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/hash.hpp"
#include "report/results/predictions.hpp"
#include "report/results/shortcuts.hpp"

namespace reelmark::report {
namespace {

Json leading_cells(const Json& entry) {
  Json cells;
  for (const char* key : {"evaluation", "task", "model", "step", "dataset", "status", "primary_metric"})
    cells[key] = entry.value(key, Json());
  return cells;
}

std::string versioned_text(int format, const Json& content, int indent) {
  Json file = {{"format", format}};
  file.update(content);
  return to_text(file, indent) + '\n';
}

// The files' names include a hash of their content, so they never replace those of an earlier run.
void write_outcomes(const fs::path& out, Row& row) {
  const Json outcomes = std::exchange(row.outcomes, {});
  const std::string text = versioned_text(outcomes_format, outcomes, -1);
  const Digest digest =
      digest_of(to_text(Json::array({row.model, row.dataset, Json(row)["hashes"]}))).then(text);
  row.outcomes_file = fmt::format("outcomes/{}-{:.12}.json", row.evaluation, digest.hex());
  write_atomically(out / row.outcomes_file, text);
  if (outcomes.value("kind", Json()) != "videos" || !outcomes.contains("top_classes")) return;
  const std::string file =
      fmt::format("predictions/{}/{}-{}-{:.12}.csv", row.model, row.evaluation, row.dataset, digest.hex());
  row.details["predictions_file"] = file;
  // A nightly sweep has most of them already.
  if (!exists(out / file)) write_atomically(out / file, Predictions(outcomes).csv());
}

std::set<std::string> score_keys(const std::vector<Row>& rows) {
  std::set<std::string> keys;
  for (const Row& row : rows) {
    if (row.failed()) continue;
    keys.insert(to_text({row.evaluation, row.model, row.dataset, Json(row)["hashes"], row.precision,
                         to_json(row.metrics), row.detail("/submission_file")}));
  }
  return keys;
}

// results-DATE_N, where N counts the day's copies, so that the names sort by age.
fs::path next_dated_name(const fs::path& out, const std::string& extension) {
  const std::string prefix = fmt::format("results-{:%F}_", fmt::gmtime(std::time(nullptr)));
  std::size_t last = 0;
  for (const fs::path& file : files_in(out, extension)) {
    if (const std::string stem = file.stem(); stem.starts_with(prefix))
      last = std::max(last, parse_number<std::size_t>(stem.substr(prefix.size())).value_or(0));
  }
  return out / fmt::format("{}{}{}", prefix, last + 1, extension);
}

// Copies the file that `run` is about to replace, unless `run` repeats all of its scores.
void keep_earlier_results(const StoredRun& run) {
  if (!fs::is_regular_file(run.file)) return;
  std::string extension = ".json";
  try {
    if (std::ranges::includes(score_keys(run.rows), score_keys(read_runs(run.file)[0].rows))) return;
  } catch (const InputError& error) {
    spdlog::warn(error.what());
    extension = ".unreadable";  // A broken .json would stop the folder's other results from being read.
  }
  const fs::path copy = next_dated_name(run.file.parent_path(), extension);
  write_atomically(copy, read_bytes(run.file));
  spdlog::info("kept the earlier results as {}", copy.string());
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

StoredRun write_results(const fs::path& out, const Json& info, std::vector<Row> rows) {
  StoredRun run{.file = out / "results.json",
                .info = info,
                .rows = std::move(rows),
                .skipped = info.value("skipped", std::vector<Skipped>())};
  std::vector<Json> lines;
  for (Row& row : run.rows) {
    row.results_file = run.file;
    if (!row.outcomes.is_null()) write_outcomes(out, row);
    lines.push_back(csv_cells(row));
  }
  for (const Skipped& entry : run.skipped) lines.push_back(csv_cells(entry));
  keep_earlier_results(run);
  write_atomically(out / "results.csv", results_csv(lines));
  Json document = info;
  document["results"] = run.rows;
  write_atomically(run.file, versioned_text(results_format, document, 2));
  return run;
}

}  // namespace reelmark::report
