#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::report {

// Turns the output of `check --json` into text. Problems come last, so that they do not scroll out of view.
std::string check_text(const Json& report);

}  // namespace reelmark::report
