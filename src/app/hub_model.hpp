#pragma once

#include "reelmark/core/layers.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::app {

// The folder of "owner/name" or "owner/name@revision", with all that the model needs. `model` is its table in
// a job.
std::filesystem::path fetch_hub_model(const std::string& id, const Setting& model);

}  // namespace reelmark::app
