#pragma once

#include "nn/ops/matrices.hpp"

namespace reelmark {

constexpr std::int64_t block_rows = 2048;  // Bounds the temporaries of a pass over all rows.

}  // namespace reelmark
