#include "report/results/results.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/hash.hpp"
#include "report/results/csv_export.hpp"

namespace reelmark::report {
namespace {

std::string versioned_text(int format, const Json& content, int indent) {
  Json file = {{"format", format}};
  file.update(content);
  return to_text(file, indent) + '\n';
}

// The file's name includes a hash of its content, so it never replaces the outcomes of an earlier run.
void write_outcomes(const fs::path& out, Row& row) {
  const std::string text = versioned_text(outcomes_format, std::exchange(row.outcomes, {}), -1);
  const Digest digest =
      digest_of(to_text(Json::array({row.model, row.dataset, Json(row)["hashes"]}))).then(text);
  row.outcomes_file = fmt::format("outcomes/{}-{:.12}.json", row.evaluation, digest.hex());
  write_atomically(out / row.outcomes_file, text);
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
