#pragma once

#include <ATen/core/Tensor.h>

#include <array>

// The layers that take a frozen network's time. In fp32 on a CPU they run our kernels, on the calling
// thread; for every other type and device, ATen's.
namespace reelmark::ops {

bool uses_kernels(const at::TensorOptions& options);

// Always a copy: the source may be a view of a file that its owner is about to replace.
at::Tensor placed(const at::Tensor& tensor, const at::TensorOptions& options);

// What follows a layer, in this order, while its output is at hand.
struct Finish {
  at::Tensor residual;
  bool activate = false;
};

// Its activation is GELU.
class Linear {
 public:
  Linear() = default;
  // `weight` is [outputs, inputs].
  Linear(const at::Tensor& weight, const at::Tensor& bias, const at::TensorOptions& options);

  at::Tensor operator()(const at::Tensor& x, const Finish& finish = {}) const;

 private:
  std::int64_t outputs_ = 0;
  at::Tensor weight_;
  at::Tensor bias_;  // Undefined where it is packed with the weights.
};

// On [planes, rows, columns, channels], padded by half the kernel. Its activation is ReLU.
class Convolution {
 public:
  // Widths that are multiples of this suit both our kernels and tensor cores.
  static constexpr std::int64_t channel_step = 16;

  Convolution() = default;
  // `weight` is [outputs, inputs, rows, columns].
  Convolution(const at::Tensor& weight, const at::Tensor& bias, std::array<std::int64_t, 2> strides,
              const at::TensorOptions& options);

  at::Tensor operator()(const at::Tensor& x, const Finish& finish = {}) const;

 private:
  at::Tensor by_winograd(const at::Tensor& x, const Finish& finish) const;

  std::array<std::int64_t, 2> strides_{};
  std::array<std::int64_t, 2> paddings_{};
  bool winograd_ = false;
  at::Tensor weight_;
  at::Tensor bias_;
};

// For training: it packs `b` anew each time, and uses all of ATen's threads. The result may have gaps.
at::Tensor matmul(const at::Tensor& a, const at::Tensor& b);

// From [batch, tokens, 3 D], as queries, keys and values, to [batch, tokens, D].
at::Tensor self_attention(const at::Tensor& qkv, std::int64_t heads);

}  // namespace reelmark::ops
