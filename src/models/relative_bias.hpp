#pragma once

#include "models/positions.hpp"

namespace reelmark::models {

// BEiT's bias of the attention scores, [heads, tokens, tokens], for a class token and one frame's patches.
// `table` has a column for each head. It has a row for each offset within the square grid that it was trained
// on, and then three for the class token. For another grid it is resampled as BEiT does, differentiably.
// `splines` keeps that resampling's matrices on the device, since a CUDA graph cannot upload them.
at::Tensor relative_position_bias(const at::Tensor& table, TokenGrid grid, const TableCache& splines);

}  // namespace reelmark::models
