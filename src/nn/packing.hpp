#pragma once

#include "core/kernels/kernels.hpp"
#include "nn/layers.hpp"

// What the layers share with each other and with WeightList::freeze.
namespace reelmark::nn {

// The layer's matrix [outputs, inputs] and its whole bias, before any scale. The bias may be undefined.
at::Tensor matrix_of(const Params& params, const Linear& layer);
at::Tensor bias_of(const Params& params, const Linear& layer);

// `stored` has the layer's weights, in fp32 on the CPU. `in_bf16` asks for our bf16 kernels.
PackedLayer packed(const Params& stored, const Linear& layer, const at::TensorOptions& options, bool in_bf16);
PackedLayer packed(const Params& stored, const Convolution& layer, const at::TensorOptions& options,
                   bool in_bf16);

inline const kernels::Layers& cpu_layers(bool in_bf16) {
  return in_bf16 ? *kernels::bf16() : kernels::best().fp32;
}

// For our dense kernel, from fp32 weights [outputs, inputs] on the CPU.
PackedLayer packed_for_dense(const at::Tensor& weight, const at::Tensor& bias, bool in_bf16);

// Runs that kernel. `shape` is the output's, but its last axis is set here.
at::Tensor by_dense_kernel(const PackedLayer& layer, const at::Tensor& x, std::vector<std::int64_t> shape,
                           const Epilogue& epilogue, const kernels::Windows* windows = nullptr);

// It always copies, since the source may be a view of a file that is about to be replaced.
inline at::Tensor placed(const at::Tensor& tensor, const at::TensorOptions& options) {
  return tensor.to(options, false, true).contiguous();
}

// Applies the epilogue, in place where it can.
at::Tensor apply_epilogue(at::Tensor output, const Epilogue& epilogue);

}  // namespace reelmark::nn
