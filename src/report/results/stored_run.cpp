#include "report/results/stored_run.hpp"

#include <algorithm>
#include <map>

#include "core/files.hpp"
#include "core/limits.hpp"
#include "reelmark/core/error.hpp"
#include "report/results/output_claim.hpp"

namespace reelmark::report {
namespace {

StoredRun read_run(const fs::path& file) {
  StoredRun run{.file = file, .info = read_versioned(file, results_format)};
  if (!run.info["results"].is_array()) fail<InputError>("{}: has no list of results", file.string());
  for (const Json& row : run.info["results"]) {
    try {
      row.get_to(run.rows.emplace_back()).results_file = file;
    } catch (const InputError& error) {
      fail<InputError>("{}: row {} {}", file.string(), run.rows.size(), error.what());
    }
  }
  run.info.erase("results");
  try {
    run.skipped = run.info.value("skipped", run.skipped);
  } catch (const Json::exception& error) {
    fail<InputError>("{}: has an invalid 'skipped': {}", file.string(), error.what());
  }
  return run;
}

std::vector<fs::path> results_in(const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder, ".json");
  std::erase_if(files, [](const fs::path& file) { return !file.filename().string().starts_with("results"); });
  return files;
}

// The folder itself if it has results, and otherwise its subfolders.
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

void to_json(Json& json, const Skipped& entry) {
  json = {{"evaluation", entry.evaluation}, {"task", entry.task}};
  if (!entry.model.empty()) json["model"] = entry.model;
  if (!entry.dataset.empty()) json["dataset"] = entry.dataset;
  json["reason"] = entry.reason;
}

void from_json(const Json& json, Skipped& entry) {
  entry = {json.at("evaluation"), json.value("task", ""), json.value("model", ""), json.value("dataset", ""),
           json.at("reason")};
}

std::string skip_text(const Skipped& entry) {
  return entry.evaluation + (entry.model.empty() ? "" : " of " + entry.model) +
         (entry.dataset.empty() ? "" : " on " + entry.dataset) + ": " + entry.reason;
}

std::string run_label(const fs::path& file) {
  return file.filename() == "results.json" && file.has_parent_path() ? file.parent_path() : file;
}

Json read_versioned(const fs::path& file, int newest) {
  Json json = read_json_object(file);
  if (!json.value("format", Json()).is_number_integer())
    fail<InputError>("{}: is not a file of Reelmark's results", file.string());
  require_format(file, json["format"], newest);
  return json;
}

Json read_outcomes(const Row& row) {
  const fs::path name = fs::path(row.outcomes_file).filename();
  return read_versioned(row.results_file.parent_path() / "outcomes" / name, outcomes_format);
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

RowRefs all_rows(const std::vector<StoredRun>& runs) {
  RowRefs rows;
  for (const StoredRun& run : runs) {
    for (const Row& row : run.rows) rows.push_back(&row);
  }
  return rows;
}

RowRefs distinct_rows(const RowRefs& all) {
  RowRefs rows;
  std::map<Names, std::size_t> indices;
  std::map<Names, fs::path> last_files;
  const auto last_file = [&](const Row* row) -> fs::path& {
    return last_files[{row->model, row->evaluation, row->dataset}];
  };
  for (const Row* row : all) {
    last_file(row) = row->results_file;
    const Names key = {row->model,           row->network_key(), row->hashes.data,
                       row->hashes.protocol, row->precision,     row->failed() ? "failed" : ""};
    const auto [index, is_new] = indices.emplace(key, rows.size());
    (is_new ? rows.emplace_back() : rows[index->second]) = row;
  }
  std::erase_if(rows, [&](const Row* row) { return row->failed() && last_file(row) != row->results_file; });
  return rows;
}

}  // namespace reelmark::report
