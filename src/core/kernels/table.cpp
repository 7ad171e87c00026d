// Compiled once for each instruction set. Nothing included here may call an inline function of the
// standard library: the linker keeps one copy of each, which could be the AVX-512 one.
#include "core/kernels/alignment.hpp"
#include "core/kernels/layers.hpp"
#include "core/kernels/resize.hpp"
#include "core/kernels/rows.hpp"
#include "core/kernels/strips.hpp"
#include "core/kernels/winograd.hpp"

namespace reelmark::kernels::REELMARK_ISA {

extern const Table table = {.name = name,
                            .wide = lanes >= 8,
                            .panel_width = panel_width,
                            .fp32 = layers,
                            .pack_dense_matrix = pack_dense_matrix,
                            .pack_winograd_weights = pack_winograd_weights,
                            .winograd_scratch = winograd_scratch,
                            .convolve = convolve,
                            .average_strips = average_strips,
                            .strip_costs_scratch = strip_costs_scratch,
                            .strip_costs = strip_costs,
                            .align = align,
                            .sum_rows = sum_rows,
                            .dot_rows = dot_rows,
                            .resize_across = resize_across,
                            .resize_down = resize_down};

}  // namespace reelmark::kernels::REELMARK_ISA
