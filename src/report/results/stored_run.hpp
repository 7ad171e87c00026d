#pragma once

#include "report/results/row.hpp"
#include "report/results/skipped.hpp"

namespace reelmark::report {

constexpr int results_format = 1;
constexpr int outcomes_format = 1;

// One results file.
struct StoredRun {
  std::filesystem::path file;
  Json info;  // The fields that describe the whole run, such as `provenance`.
  std::vector<Row> rows;
  std::vector<Skipped> skipped;
};

// Rows of runs, which must outlive the pointers.
using RowRefs = std::vector<const Row*>;

// Reads a results file, or a folder's results*.json. If the folder has none, reads those of its subfolders.
// The runs are sorted by path. Throws InputError.
std::vector<StoredRun> read_runs(const std::filesystem::path& path);

// Reads a JSON object whose `format` is at most `newest`. Throws InputError.
Json read_versioned(const std::filesystem::path& file, int newest);

// Reads the outcomes of a stored row. Throws InputError.
Json read_outcomes(const Row& row);

// What reports call a run: the folder of a results.json, or the path of any other file.
std::string run_label(const std::filesystem::path& results_file);

// A message for each output folder at `path` whose last run ended without writing results.
Names stale_runs(const std::filesystem::path& path);

RowRefs all_rows(const std::vector<StoredRun>& runs);

// Keeps the last of the rows that share a model, weights, data, protocol and precision. Drops a failed row
// if a later run has the same model, evaluation and dataset.
RowRefs distinct_rows(const RowRefs& all);

}  // namespace reelmark::report
