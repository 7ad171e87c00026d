#include <ATen/ATen.h>

#include "reelmark/kernels/kernels.hpp"
#include "reelmark/ops/ops.hpp"

namespace reelmark::ops {
namespace {

static_assert(Convolution::channel_step % kernels::winograd_channel_step == 0);

// Winograd's weights are up to four times the size. The widest layers have so few pixels that they would wait
// on memory.
constexpr std::int64_t most_winograd_floats = std::int64_t{8} << 20;

}  // namespace

Convolution::Convolution(const at::Tensor& weight, const at::Tensor& bias,
                         std::array<std::int64_t, 2> strides, const at::TensorOptions& options)
    : strides_(strides), paddings_{weight.size(2) / 2, weight.size(3) / 2}, bias_(placed(bias, options)) {
  const kernels::Winograd shape{
      .inputs = weight.size(1), .outputs = weight.size(0), .square = weight.size(3) == 3};
  const std::int64_t floats = shape.inputs * shape.outputs * (shape.square ? 36 : 6);
  winograd_ = uses_kernels(options) && strides == std::array<std::int64_t, 2>{1, 1} && weight.size(2) == 3 &&
              (shape.square || weight.size(3) == 1) && shape.inputs % channel_step == 0 &&
              shape.outputs % channel_step == 0 && floats <= most_winograd_floats;
  if (winograd_) {
    weight_ = at::empty({floats}, options);
    kernels::best().pack_winograd_weights(shape, weight.to(options).contiguous().const_data_ptr<float>(),
                                          weight_.data_ptr<float>());
  } else {
    weight_ = at::empty(weight.sizes(), options, at::MemoryFormat::ChannelsLast).copy_(weight);
  }
}

at::Tensor Convolution::operator()(const at::Tensor& x, const Finish& finish) const {
  if (winograd_) return by_winograd(x.contiguous(), finish);
  at::Tensor out =
      at::conv2d(x.permute({0, 3, 1, 2}), weight_, bias_, strides_, paddings_).permute({0, 2, 3, 1});
  if (finish.residual.defined()) out.add_(finish.residual);
  return finish.activate ? out.relu_() : out;
}

at::Tensor Convolution::by_winograd(const at::Tensor& x, const Finish& finish) const {
  at::Tensor out = at::empty({x.size(0), x.size(1), x.size(2), bias_.size(0)}, x.options());
  const at::Tensor residual =
      finish.residual.defined() ? finish.residual.expand_as(out).contiguous() : at::Tensor();
  kernels::Winograd task{.in = x.const_data_ptr<float>(),
                         .weights = weight_.const_data_ptr<float>(),
                         .bias = bias_.const_data_ptr<float>(),
                         .residual = residual.defined() ? residual.const_data_ptr<float>() : nullptr,
                         .out = out.data_ptr<float>(),
                         .planes = x.size(0),
                         .rows = x.size(1),
                         .columns = x.size(2),
                         .inputs = x.size(3),
                         .outputs = out.size(3),
                         .square = paddings_[1] == 1,
                         .relu = finish.activate};
  TORCH_CHECK(task.inputs * task.outputs * (task.square ? 36 : 6) == weight_.numel(),
              "the input has the wrong width");
  const at::Tensor scratch = at::empty({kernels::best().winograd_scratch(task)}, x.options());
  task.scratch = scratch.data_ptr<float>();
  kernels::best().convolve(task);
  return out;
}

}  // namespace reelmark::ops
