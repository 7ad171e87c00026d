#pragma once

#include "reelmark/data/dataset.hpp"

namespace reelmark::app {

// How `reelmark eval` scores a dataset.
struct EvalProtocol {
  Json dataset_keys = Json::object();
  Json evaluations = Json::object();
  Names remarks;  // Whole sentences that say what was chosen.
};

// The dataset has its splits as they are stated. Throws InputError if it has too few labels.
EvalProtocol choose_protocol(const Dataset& dataset, const std::string& name, bool scores_validation);

}  // namespace reelmark::app
