#pragma once

#include "report/results/gate.hpp"
#include "core/text.hpp"

namespace reelmark {

// A side with several models stands for the best of them, row by row.
struct Match {
  Names base;
  Names fresh;
  Names earlier;  // Oldest first. The last that has a row stands in where the base has none.
};

// What the gate's names and keywords come to. Each glob is a family with a latest of its own. Throws
// InputError.
std::vector<Match> choose_models(const std::vector<StoredRow>& base, const std::vector<StoredRow>& fresh,
                                 const Gate& gate, bool same_runs);

}  // namespace reelmark
