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

// Always a copy: the source may be a view of a file that its owner is about to replace.
inline at::Tensor placed(const at::Tensor& tensor, const at::TensorOptions& options) {
  return tensor.to(options, false, true).contiguous();
}

// May overwrite `output`, which is a layer's own.
at::Tensor finished(at::Tensor output, const Epilogue& epilogue);

}  // namespace reelmark::nn
