#pragma once

#include "models/architecture.hpp"

namespace reelmark {

// R(2+1)D-18, with torchvision's names and the widths that the weights have.
NetworkDefinition build_r2plus1d(nn::WeightReader& reader);

}  // namespace reelmark
