#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::models {

// Throws InputError if a config.json has a `model_type` that is no built-in architecture's.
void require_known_model_type(const Json& config, const std::string& origin);

// Whether a config.json is timm's, which also holds what transformers keeps in a preprocessor file.
inline bool is_timm_config(const Json& config) {
  return config.contains("architecture") &&
         (config.contains("pretrained_cfg") || config.contains("input_size"));
}

}  // namespace reelmark::models
