// The layers once more, with words of two bf16 values. The rule at the top of table.cpp holds here too.
#define REELMARK_BF16
#include "core/kernels/layers.hpp"

namespace reelmark::kernels::REELMARK_ISA {

extern const Layers bf16_layers = layers;

}  // namespace reelmark::kernels::REELMARK_ISA
