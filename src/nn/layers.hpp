#pragma once

#include "nn/context.hpp"
#include "reelmark/core/text.hpp"

// A layer is the names of its weights, and a function that applies them. Channels come last everywhere.
namespace reelmark::nn {

enum class Activation : std::uint8_t {
  none,
  relu,
  gelu,
  gelu_tanh,
  quick_gelu,  // CLIP's x * sigmoid(1.702 x).
  swiglu       // The SiLU of the first half of the channels, times the second half.
};

// What is applied to a layer's output, in this order, and fused with the layer where possible.
struct Epilogue {
  at::Tensor residual;
  Activation activation = Activation::none;
};

struct Linear {
  // [outputs, inputs], or a kernel [outputs, channels, ...] that takes the patches of Pixels::patches.
  std::string weight;
  Names biases;           // No bias, one, or the equal parts of one. A part with no name is zeros.
  std::string scale;      // A factor for each output, as in LayerScale. May be empty.
  Names more_weights;     // Further rows of the matrix, where a codebase stores it in parts.
  std::string bias_mask;  // A factor for each bias, which keeps some at zero in training. May be empty.

  // With PyTorch's names, `name`.weight and `name`.bias.
  static Linear named(const std::string& name) {
    return {.weight = name + ".weight", .biases = {name + ".bias"}};
  }
};

// The result has the context's type, or the residual's if that is wider.
at::Tensor linear(const Context& context, const Linear& layer, const at::Tensor& x,
                  const Epilogue& epilogue = {});
inline at::Tensor linear(const Context& context, const std::string& name, const at::Tensor& x,
                         const Epilogue& epilogue = {}) {
  return linear(context, Linear::named(name), x, epilogue);
}

// Its weights are `name`.weight and `name`.bias. A batch norm has `name`.running_mean and .running_var too.
struct Norm {
  std::string name;
  double epsilon = 1e-5;
  bool is_rms = false;  // An RMS norm subtracts no mean, and has no bias.
};

// The result is in the stream's type, which is fp32.
at::Tensor layer_norm(const Context& context, const Norm& norm, const at::Tensor& x);

// A convolution that is padded by half its kernel. Each runs as a 2-D one.
struct Convolution {
  enum class Over : std::uint8_t {
    space,  // A kernel of [outputs, inputs, rows, columns], with or without a time axis of one.
    time,   // A kernel of [outputs, inputs, frames, 1, 1].
    both    // A kernel of [outputs, inputs, 3, rows, columns].
  };

  std::string name;
  std::optional<Norm> batch_norm;  // A convolution has either a batch norm or a bias.
  Over over = Over::space;
  std::int64_t stride = 1;  // In space.
  std::int64_t time_stride = 1;
  std::int64_t time_dilation = 1;  // Only for a kernel over both.
  bool takes_pixels = false;  // Otherwise it takes another convolution's output, with that one's padding.
};

// From [batch, time, rows, columns, channels] to the same. A convolution over space needs no time axis.
// Channels of zeros may follow the output's own, since fast kernels want round widths.
at::Tensor convolution(const Context& context, const Convolution& layer, const at::Tensor& x,
                       const Epilogue& epilogue = {});

// The maximum of 3 x 3 pixels, with a stride of 2 and a padding of 1. It takes what convolution() gives.
at::Tensor max_pool(const Context& context, const at::Tensor& x);

}  // namespace reelmark::nn
