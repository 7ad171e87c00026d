#pragma once

#include "core/kernels/attention.hpp"
#include "core/kernels/dense.hpp"

namespace reelmark::kernels::REELMARK_ISA {

constexpr Layers layers = {.dense_weight_count = dense_weight_count,
                           .pack_dense_weights = pack_dense_weights,
                           .dense_scratch = dense_scratch,
                           .dense = dense,
                           .attention_scratch = attention_scratch,
                           .attend = attend};

}  // namespace reelmark::kernels::REELMARK_ISA
