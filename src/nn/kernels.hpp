#pragma once

#include <ATen/core/Tensor.h>

// Our CUDA kernels, as operators of LibTorch's dispatcher. On CPU tensors their bodies run on the host, which
// is how the tests and the simulated GPU run them. They take fp32, fp16 and bf16, and have no gradients.
namespace reelmark::nn::gpu {

// Whether add_norm and rotate_in_place take a last axis of this size.
inline bool takes_width(std::int64_t width) { return width % 4 == 0; }

// As Pixels::patches. Output channel c is a byte times scale[c], plus shift[c].
at::Tensor bytes_to_patches(const at::Tensor& bytes, at::ArrayRef<double> scale, at::ArrayRef<double> shift,
                            bool reverses_channels, std::int64_t tubelet, std::int64_t patch,
                            at::ScalarType type);

// Gives stream + branch in fp32, and its layer norm in the branch's type. Without a bias it is an RMS norm.
std::tuple<at::Tensor, at::Tensor> add_norm(const at::Tensor& stream, const at::Tensor& branch,
                                            const at::Tensor& gain, const std::optional<at::Tensor>& bias,
                                            double epsilon);

// Whether rotate_in_place takes heads of this width, with partners this far apart.
inline bool takes_rotary(std::int64_t width, std::int64_t gap) { return takes_width(gap == 1 ? width : gap); }

// `qkv` is a contiguous [batch, tokens, 3 D]. `table` and `gap` are those of an nn::Rotary.
void rotate_in_place(const at::Tensor& qkv, const at::Tensor& table, std::int64_t gap);

}  // namespace reelmark::nn::gpu
