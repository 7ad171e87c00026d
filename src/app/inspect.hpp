#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::app {

// Describes a video, a checkpoint or a feature file. `overrides` (KEY=VALUE) are view keys for the
// first and model keys for the second. Throws InputError.
Json inspect(const std::string& target, const Names& overrides);

}  // namespace reelmark::app
