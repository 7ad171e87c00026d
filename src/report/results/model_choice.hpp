#pragma once

#include "report/results/gate.hpp"

namespace reelmark::report {

// The models to compare. Where a side has several, each row is compared with the best of them.
struct Match {
  Names base;
  Names newer;
  Names fallbacks;  // Oldest first. Where the base lacks a row, the last of these models that has it is used.
};

// Resolves the gate's model names and keywords. Each glob has its own latest model. Throws InputError.
std::vector<Match> choose_models(const RowRefs& base, const RowRefs& newer, const Gate& gate, bool same_runs);

}  // namespace reelmark::report
