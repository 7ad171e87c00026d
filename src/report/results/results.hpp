#pragma once

#include "report/results/stored_run.hpp"

namespace reelmark::report {

// A row as CSV cells by column name. Nested fields get dotted names.
Json csv_cells(const Row& row);
Json csv_cells(const Skipped& entry);
// `lines` come from csv_cells(). The header is the union of their columns.
std::string results_csv(const std::vector<Json>& lines);

// Writes results.json, results.csv, outcomes/ and predictions/ under `out`, and returns the run as
// read_runs() would. `info` holds the fields of results.json that describe the whole run, in order. Its
// `skipped`, if any, is a std::vector<Skipped> as JSON. An earlier results.json is kept under a dated name.
StoredRun write_results(const std::filesystem::path& out, const Json& info, std::vector<Row> rows);

}  // namespace reelmark::report
