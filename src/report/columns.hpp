#pragma once

#include <map>

#include "report/results/row.hpp"

// Formatting that the tables of all outputs share.
namespace reelmark::report {

// Pads the cells of each column to one width.
std::vector<Names> padded(std::vector<Names> lines);
// Indents the lines, and pads their cells into columns.
std::string aligned(const std::vector<Names>& lines);

// Appends `name` unless it is already there.
void add_once(Names& names, const std::string& name);

// Clips x crops x frames, and the crop size: "1x3x16f@224".
std::string view_cell(const Json& view);

// In words: "8 frames at stride 4, 2 clips × 3 crops of 224 px, resized to 256". Empty without a view.
std::string view_text(const Json& view);

// The settings that a row may choose without changing its recipe.
inline const Names settings_beside_recipe = {"train_samples", "subset_rule",   "subset_seed",   "seed",
                                             "select",        "precision",     "split",         "evaluator",
                                             "boxes",         "box_threshold", "reduced_copies"};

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

// Scores over episodes get two decimals, as in few-shot papers.
inline int digits_of(const Metric& metric) { return pool_interval(metric) != nullptr ? 2 : 1; }
// "72.0 [58.3, 82.5]", or the value alone.
std::string metric_cell(const Row& row, const std::string& metric, bool with_interval);

// What a shortcut loses, with the interval: "41.0 [30.2, 51.8]".
std::string drop_cell(const Json& shortcut);

// One of the row's counts, or "?" if its task does not give that count.
std::string count_cell(const Row& row, const char* name);

// Whether the row scores a served model on multiple-choice questions. Its counts are then of questions.
bool scores_questions(const Row& row);

}  // namespace reelmark::report
