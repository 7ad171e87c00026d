#pragma once

#include "reelmark/support/json.hpp"

namespace reelmark {

// The models of these result rows beside the published ones, in SEVERE's recommended columns and in those of
// SIGMA's linear probe, with notes on whatever keeps two cells from being compared.
std::string severe_comparison(const Json& rows);

}  // namespace reelmark
