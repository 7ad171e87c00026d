#pragma once

#include <string>

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::report {

// An evaluation that was left out because it does not suit a model or a dataset.
struct Skipped {
  std::string evaluation;
  std::string task;
  std::string model;    // Empty if it was skipped for every model.
  std::string dataset;  // Empty if it was skipped for every dataset.
  std::string reason;

  bool operator==(const Skipped&) const = default;
};

void to_json(Json& json, const Skipped& entry);
void from_json(const Json& json, Skipped& entry);

// "EVALUATION of MODEL on DATASET: REASON".
std::string skip_text(const Skipped& entry);

}  // namespace reelmark::report
