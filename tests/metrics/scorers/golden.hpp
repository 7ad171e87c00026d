#pragma once

#include <cmath>
#include "helpers/files.hpp"
#include "metrics/scorers/scoring.hpp"

namespace reelmark::test {

// The files of one benchmark, and what its official evaluator gave for them.
struct Golden {
  explicit Golden(std::string scorer) : task(std::move(scorer)) {
    std::string name = task;
    std::ranges::replace(name, '-', '_');
    folder = fixture("golden") / name;
    expected = read_json_object(folder / "expected.json");
  }

  ScoreRequest request(const fs::path& truth = "gt.json", const fs::path& predictions = "pred.json") const {
    return {.task = task,
            .truth = {folder / truth},
            .predictions = folder / predictions,
            .label_map = task == "ava" ? folder / "labelmap.pbtxt" : "",
            .intervals = false,
            .per_video = true};
  }

  std::string task;
  fs::path folder;
  Json expected;
};

// The evaluators' NaN is saved as null.
inline void expect_figure(const Json& value, const Json& expected, double tolerance = 1e-9) {
  if (expected.is_null()) {
    EXPECT_TRUE(std::isnan(value.get<double>())) << value;
  } else {
    EXPECT_NEAR(value.get<double>(), expected.get<double>(), tolerance);
  }
}

inline double metric_of(const Scorecard& card, const std::string& name) {
  for (const Metric& metric : card.metrics) {
    if (metric.name == name) return metric.value;
  }
  throw std::out_of_range(name);
}

inline Json row_of(const Scorecard& card, const std::string& breakdown, const Json& name,
                   const char* key = "name") {
  for (const Json& row : card.breakdowns.at(breakdown)) {
    if (row.at(key) == name) return row;
  }
  throw std::out_of_range(breakdown + " " + to_text(name));
}

inline std::string warnings_of(const Scorecard& card) {
  return fmt::format("{}", fmt::join(card.warnings, "\n"));
}

}  // namespace reelmark::test
