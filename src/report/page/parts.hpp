#pragma once

#include "report/leaderboard.hpp"

// The data that the files in report/templates turn into report.html. The templates may print only strings and
// numbers from it, because inja does not escape a list or an object.
namespace reelmark::report {

// A table cell that shows `text` and sorts by `value`.
inline Json number_cell(double value, const std::string& text) { return {{"text", text}, {"value", value}}; }
inline Json text_cell(const std::string& text) { return {{"text", text}}; }

// Each function returns an empty value if the results have nothing to show.
Json curve_charts(const Leaderboard& leaderboard);
Json factor_table(const Leaderboard& leaderboard);
Json shortcut_audits(const Leaderboard& leaderboard);
// The tables that break down a row's score. Each has `titles`, and `rows` of cells.
Json breakdown_tables(const Row& row);

}  // namespace reelmark::report
