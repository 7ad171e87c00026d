#pragma once

#include "report/results/row.hpp"
#include "report/results/skipped.hpp"

namespace reelmark::report {

// A row as CSV cells by column name. Nested fields get dotted names.
Json csv_cells(const Row& row);
Json csv_cells(const Skipped& entry);
// `lines` come from csv_cells(). The header is the union of their columns.
std::string results_csv(const std::vector<Json>& lines);

}  // namespace reelmark::report
