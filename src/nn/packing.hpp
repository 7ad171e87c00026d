#pragma once

#include "nn/layers.hpp"

// What the layers share with each other and with WeightList::freeze.
namespace reelmark::nn {

// The layer's matrix [outputs, inputs] and its whole bias, before any scale. The bias may be undefined.
at::Tensor matrix_of(const Params& params, const Linear& layer);
at::Tensor bias_of(const Params& params, const Linear& layer);

// `stored` has the layer's weights, in fp32 on the CPU.
PackedLayer packed(const Params& stored, const Linear& layer, const at::TensorOptions& options);
PackedLayer packed(const Params& stored, const Convolution& layer, const at::TensorOptions& options);

// It always copies, since the source may be a view of a file that is about to be replaced.
inline at::Tensor placed(const at::Tensor& tensor, const at::TensorOptions& options) {
  return tensor.to(options, false, true).contiguous();
}

// Applies the epilogue, in place where it can.
at::Tensor apply_epilogue(at::Tensor output, const Epilogue& epilogue);

}  // namespace reelmark::nn
