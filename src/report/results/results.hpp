#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "metrics/metrics.hpp"
#include "core/json.hpp"

namespace reelmark {

constexpr int results_format = 1;
constexpr int outcomes_format = 1;

// One model on one dataset under one protocol. Rows are JSON, laid out as docs/results.md says,
// because that is how they travel between ranks and how they are stored.
struct Result {
  Json row;
  Json outcomes;           // Per video or per episode; null for a failed row.
  bool bad_input = false;  // Whether it failed because of that.
};

Json to_json(const std::vector<Metric>& metrics);

// A line for each row, which starts with the cells of its `standing`, if it has one.
std::string results_csv(const Json& rows);

// Writes results.json, results.csv and outcomes/ under `out`, and returns the first.
// `run` holds what is said of the run as a whole. Results that were there are kept under a dated name.
Json write_results(const std::filesystem::path& out, const Json& run, std::vector<Result> results);

}  // namespace reelmark
