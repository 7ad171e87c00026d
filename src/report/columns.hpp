#pragma once

#include <map>

#include "report/results/row.hpp"

// Formatting that the tables of all outputs share.
namespace reelmark::report {

// Indents the lines, and pads their cells into columns.
std::string aligned(const std::vector<Names>& lines);

// Appends `name` unless it is already there.
void add_once(Names& names, const std::string& name);

// Clips x crops x frames, and the crop size: "1x3x16f@224".
std::string view_cell(const Json& view);

// With an SI prefix: "1.5 GB".
std::string amount(double value, std::string_view unit);

// The values that the settings of some rows take.
class Sweep {
 public:
  void add(const Json& settings);
  // Those of `settings` in which any of the rows differs: "shots 1, matcher otam".
  std::string point(const Json& settings) const;

 private:
  struct Values {
    Json first;
    bool vary = false;
  };

  std::map<std::string, Values> values_;
};

// Papers print a metric whose name ends in "error" as it is, and any other in percent.
inline bool is_error_metric(std::string_view metric) { return metric.ends_with("error"); }
// `digits` is the number of decimals of a percentage. An error gets two more.
std::string metric_text(std::string_view metric, double value, int digits = 1);
inline std::string percent_text(double value) { return metric_text("", value); }

// "72.0 [58.3, 82.5]", or the value alone. Scores over episodes get two decimals, as in few-shot papers.
std::string metric_cell(const Row& row, const std::string& metric, bool with_interval);

// What a shortcut loses, with the interval: "41.0 [30.2, 51.8]".
std::string drop_cell(const Json& shortcut);

// One of the row's counts, or "?" if its task does not give that count.
std::string count_cell(const Row& row, const char* name);

// Whether the row scores a served model on multiple-choice questions. Its counts are then of questions.
bool scores_questions(const Row& row);

}  // namespace reelmark::report
