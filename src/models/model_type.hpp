#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::models {

// Throws InputError if a config.json has a `model_type` that is no built-in architecture's.
void require_known_model_type(const Json& config, const std::string& origin);

}  // namespace reelmark::models
