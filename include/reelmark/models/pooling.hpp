#pragma once

#include <cstdint>

namespace reelmark::models {

// How a layer's tokens become a feature. `own` gives what the network's classifier would see.
enum class Pooling : std::uint8_t { own, mean, max, class_token, class_and_mean };

}  // namespace reelmark::models
