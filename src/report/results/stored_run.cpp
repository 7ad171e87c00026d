#include "report/results/stored_run.hpp"

#include <map>

#include "report/results/output_claim.hpp"
#include "report/results/results.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace reelmark {
namespace {

Json read_versioned(const fs::path& file, int newest) {
  Json json = read_json_object(file);
  if (!json.value("format", Json()).is_number_integer())
    fail<InputError>("{}: is not a file of Reelmark's results", file.string());
  require_format(file, json["format"], newest);
  return json;
}

// The first field that a row lacks, or has in another shape.
std::string flaw_in(const Json& row) {
  const auto field = [](const Json& object, const std::string& key) {
    return object.is_object() ? object.value(key, Json()) : Json();
  };
  for (const char* key : {"evaluation", "task", "model", "dataset", "status", "primary_metric"}) {
    if (!field(row, key).is_string()) return key;
  }
  for (const char* key : {"settings", "view", "chosen", "hashes", "metrics", "counts"}) {
    if (!field(row, key).is_object()) return key;
  }
  const bool is_unscored = row["metrics"].empty() && field(row, "submission_file").is_string();
  if (row["status"] != "failed" && !is_unscored && !row["metrics"].contains(row["primary_metric"]))
    return "metrics";
  for (const Json& metric : row["metrics"]) {
    for (const char* key : {"value", "low", "high"}) {
      if (!field(metric, key).is_number()) return "metrics";
    }
  }
  return row.contains("step") && !row["step"].is_number_integer() ? "step" : "";
}

StoredRun read_run(const fs::path& file) {
  StoredRun run{.file = file, .document = read_versioned(file, results_format)};
  if (!run.document["results"].is_array()) fail<InputError>("{}: has no list of results", file.string());
  std::size_t number = 0;
  for (const Json& row : run.document["results"]) {
    ++number;
    if (const std::string key = flaw_in(row); !key.empty())
      fail<InputError>("{}: row {} has no sound '{}'", file.string(), number, key);
  }
  return run;
}

std::vector<fs::path> results_in(const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder, ".json");
  std::erase_if(files, [](const fs::path& file) { return !file.filename().string().starts_with("results"); });
  return files;
}

// Those whose results a folder stands for.
std::vector<fs::path> output_folders(const fs::path& folder) {
  if (!results_in(folder).empty()) return {folder};
  std::vector<fs::path> folders;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (is_directory(entry)) folders.push_back(entry);
  }
  std::ranges::sort(folders);
  return folders;
}

}  // namespace

std::string StoredRun::label() const {
  return file.filename() == "results.json" && file.has_parent_path() ? file.parent_path() : file;
}

Json StoredRun::outcomes_of(const Json& row) const {
  const fs::path name = row.value("outcomes", "");
  if (name.empty()) fail<InputError>("{}: a row has no outcomes", file.string());
  return read_versioned(file.parent_path() / "outcomes" / name.filename(), outcomes_format);
}

std::vector<StoredRun> read_runs(const fs::path& path) {
  if (!is_directory(path)) return {read_run(path)};
  std::vector<fs::path> files;
  for (const fs::path& folder : output_folders(path))
    std::ranges::copy(results_in(folder), std::back_inserter(files));
  if (files.empty()) fail<InputError>("{}: has no results.json, nor has any folder in it", path.string());
  std::ranges::sort(files, natural_less,
                    [](const fs::path& file) { return std::string_view(file.native()); });
  std::vector<StoredRun> runs;
  for (const fs::path& file : files) runs.push_back(read_run(file));
  return runs;
}

Names stale_runs(const fs::path& path) {
  std::vector<fs::path> folders;
  if (is_directory(path)) folders = output_folders(path);
  if (path.filename() == "results.json") folders = {path.has_parent_path() ? path.parent_path() : "."};
  Names causes;
  for (const fs::path& folder : folders) {
    if (const std::optional<std::string> cause = why_stale(folder)) causes.push_back(*cause);
  }
  return causes;
}

std::vector<StoredRow> all_rows(const std::vector<StoredRun>& runs) {
  std::vector<StoredRow> rows;
  for (const StoredRun& run : runs) {
    for (const Json& row : run.document.at("results")) rows.push_back({.run = &run, .row = &row});
  }
  return rows;
}

std::vector<StoredRow> distinct_rows(const std::vector<StoredRow>& all) {
  std::vector<StoredRow> rows;
  std::map<Names, std::size_t> places;
  std::map<Names, const StoredRun*> last_runs;
  const auto subject = [](const StoredRow& row) {
    return Names{row.text("model"), row.text("evaluation"), row.text("dataset")};
  };
  for (const StoredRow& row : all) {
    last_runs[subject(row)] = row.run;
    const Names key = {row.text("model"),    row.hash("weights"),   row.hash("data"),
                       row.hash("protocol"), row.text("precision"), row.failed() ? "failed" : ""};
    const auto [place, is_new] = places.emplace(key, rows.size());
    (is_new ? rows.emplace_back() : rows[place->second]) = row;
  }
  std::erase_if(rows,
                [&](const StoredRow& row) { return row.failed() && last_runs[subject(row)] != row.run; });
  return rows;
}

}  // namespace reelmark
