#pragma once

#include "reelmark/core/error.hpp"
#include "report/exhibits.hpp"
#include "report/page/album.hpp"
#include "report/results/exhibit_files.hpp"

// The data that the files in report/templates turn into report.html. The templates may print only strings and
// numbers from it, because inja does not escape a list or an object.
namespace reelmark::report {

// A table cell that shows `text` and sorts by `value`.
inline Json number_cell(double value, const std::string& text) { return {{"text", text}, {"value", value}}; }
inline Json text_cell(const std::string& text) { return {{"text", text}}; }

// What `describe` makes of a stored sample or map. A damaged one gives an `error`, and costs only its own
// part.
inline Json from_exhibit(const std::filesystem::path& file,
                         const std::function<Json(const Json&)>& describe) {
  try {
    return describe(read_versioned(file, exhibits_format));
  } catch (const InputError& error) {
    return {{"error", error.what()}};
  } catch (const Json::exception& error) {
    return {{"error", file.string() + ": " + error.what()}};
  }
}

// Each function returns an empty value if the results have nothing to show.
Json curve_charts(const Leaderboard& leaderboard);
Json training_charts(const Leaderboard& leaderboard);
Json mistakes(const Reviews& reviews, Album& album);
Json confusion_matrix(const Predictions& predictions);
Json network_inputs(const Leaderboard& leaderboard, Album& album);
Json feature_maps(const Leaderboard& leaderboard);
Json factor_table(const Leaderboard& leaderboard);
Json shortcut_audits(const Leaderboard& leaderboard);
// The tables that break down a row's score. Each has `titles`, and `rows` of cells.
Json breakdown_tables(const Row& row);

}  // namespace reelmark::report
