#pragma once

#include <algorithm>
#include <filesystem>
#include <set>
#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"
#include "reelmark/metrics/metrics.hpp"

namespace reelmark::metrics {

// Scores a file of predictions as a benchmark does. docs/results.md gives the rules.
struct ScoreRequest {
  std::string task;  // One of scorer_names().
  std::vector<std::filesystem::path> truth;
  std::filesystem::path predictions;
  std::string split;                // Empty for the validation one.
  std::string evaluator;            // Empty for the official one.
  Names corrections;                // The evaluator's defects that are to be corrected.
  std::filesystem::path label_map;  // For AVA, as is `exclude`.
  std::filesystem::path exclude;
  std::string mode;                // TAP-Vid's.
  std::filesystem::path blind;     // BenchCheck's.
  std::set<std::string> left_out;  // Videos that have failed in a run. The truth is read without them.
  bool intervals = true;
  std::size_t threads = 1;
  bool per_video = false;  // Adds the break-downs by video, track or question, which are long.

  bool corrects(std::string_view defect) const { return std::ranges::count(corrections, defect) > 0; }
};

struct Scorecard {
  std::string evaluator;
  std::vector<Metric> metrics;   // The headline first. One that is undefined is NaN.
  Json counts = Json::object();  // `listed`, `scored`, and what was omitted or ignored.
  // By name, a list of rows. Each has a `name`, a `value`, and perhaps more numbers.
  Json breakdowns = Json::object();
  Names warnings;
  // True if the file is empty, or if omitted items are left out of the denominator. The figures are then not
  // comparable with the benchmark's.
  bool is_partial = false;
  // For pairing: {"kind": "resampled", "ids": [...], "values": {metric: [...]}}. The resamplings depend only
  // on the number of videos, which are sorted by id. Null without intervals.
  Json outcomes;
};

Names scorer_names();
// What a task's `evaluator` and `corrections` may be. The official evaluator comes first.
Names evaluators_of(const std::string& task);
Names corrections_of(const std::string& task);

// Throws InputError.
Scorecard score(const ScoreRequest& request);

}  // namespace reelmark::metrics
