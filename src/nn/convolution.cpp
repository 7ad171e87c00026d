#include <ATen/ATen.h>

#include "core/kernels/kernels.hpp"
#include "nn/autograd.hpp"
#include "nn/ops/ops.hpp"
#include "nn/packing.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {
namespace {

using Over = Convolution::Over;
using Pair = std::array<std::int64_t, 2>;

// Frozen widths are rounded up to a multiple of this, which suits both our kernels and tensor cores.
constexpr std::int64_t frozen_channel_step = 16;
static_assert(frozen_channel_step % kernels::winograd_channel_step == 0);
// In 16-bit training, widths are rounded up for tensor cores. R(2+1)D has widths of 45, 230, 460 and 921.
constexpr std::int64_t tensor_core_channel_step = 8;

// Winograd's weights are up to four times larger, which would make the widest layers memory-bound.
constexpr std::int64_t max_winograd_floats = std::int64_t{8} << 20;

std::int64_t round_up(std::int64_t count, std::int64_t step) { return (count + step - 1) / step * step; }

Pair strides_of(const Convolution& layer) {
  return layer.over == Over::time ? Pair{layer.time_stride, 1} : Pair{layer.stride, layer.stride};
}
Pair paddings_of(const at::Tensor& kernel) { return {kernel.size(2) / 2, kernel.size(3) / 2}; }

// Whether the input's pixels are already the rows of a matrix product.
bool is_pointwise(const Convolution& layer, Pair window) {
  return window == Pair{1, 1} && strides_of(layer) == Pair{1, 1} && !layer.takes_pixels;
}

// The kernel as [outputs, inputs, rows, columns], with channels of zeros up to these counts.
at::Tensor planar(const Convolution& layer, at::Tensor kernel, std::int64_t outputs, std::int64_t inputs) {
  if (kernel.dim() == 4) kernel = kernel.unsqueeze(2);
  if (outputs != kernel.size(0) || inputs != kernel.size(1)) {
    kernel = at::constant_pad_nd(kernel,
                                 {0, 0, 0, 0, 0, 0, 0, inputs - kernel.size(1), 0, outputs - kernel.size(0)});
  }
  if (layer.over == Over::both) return kernel.transpose(1, 2).flatten(1, 2);
  return kernel.squeeze(layer.over == Over::space ? 2 : 4);
}

// The frames that the layer's stride keeps. For a kernel over both, each is joined with the channels of the
// earlier and the later frame that the kernel sees.
at::Tensor input_frames(const Convolution& layer, const at::Tensor& x) {
  const auto kept = [&](const at::Tensor& frames, std::int64_t first) {
    return frames.slice(1, first, first + x.size(1), layer.time_stride);
  };
  if (layer.over != Over::both)
    return layer.over == Over::time || layer.time_stride == 1 ? x : kept(x, 0).contiguous();
  const std::int64_t reach = layer.time_dilation;
  const at::Tensor padded = at::constant_pad_nd(x, {0, 0, 0, 0, 0, 0, reach, reach});
  return at::cat({kept(padded, 0), kept(x, 0), kept(padded, 2 * reach)}, -1);
}

// The maximum of three neighbours along an axis, at every second place.
at::Tensor max_along(const at::Tensor& x, int axis) {
  const std::int64_t size = x.size(axis);
  at::Tensor out = x.slice(axis, 0, size, 2).clone();
  out.narrow(axis, 0, size / 2).clamp_min_(x.slice(axis, 1, size, 2));
  out.slice(axis, 1).clamp_min_(x.slice(axis, 1, size - 1, 2));
  return out;
}

// The helpers of convolution() take and return [planes, channels, rows, columns], channels-last in memory.

at::Tensor by_winograd(const Convolution& layer, const PackedLayer& frozen, const at::Tensor& x,
                       const Epilogue& epilogue) {
  const at::Tensor in = x.permute({0, 2, 3, 1}).contiguous();
  const at::Tensor out = at::empty({in.size(0), in.size(1), in.size(2), frozen.bias.size(0)}, in.options());
  const at::Tensor residual =
      epilogue.residual.defined() ? epilogue.residual.permute({0, 2, 3, 1}).contiguous() : at::Tensor();
  kernels::Winograd task{.in = in.const_data_ptr<float>(),
                         .weights = frozen.weight.const_data_ptr<float>(),
                         .bias = frozen.bias.const_data_ptr<float>(),
                         .residual = residual.defined() ? residual.const_data_ptr<float>() : nullptr,
                         .out = out.data_ptr<float>(),
                         .planes = in.size(0),
                         .rows = in.size(1),
                         .columns = in.size(2),
                         .inputs = in.size(3),
                         .outputs = out.size(3),
                         .square = layer.over != Over::time,
                         .relu = epilogue.activation == Activation::relu};
  TORCH_CHECK(task.inputs * task.outputs * (task.square ? 36 : 6) == frozen.weight.numel(),
              "the input has the wrong width");
  TORCH_CHECK(!residual.defined() || residual.sizes() == out.sizes(), "the residual has the wrong shape");
  const at::Tensor scratch = at::empty({kernels::best().winograd_scratch(task)}, in.options());
  task.scratch = scratch.data_ptr<float>();
  kernels::best().convolve(task);
  const at::Tensor planes = out.permute({0, 3, 1, 2});
  return task.relu ? planes : apply_epilogue(planes, {.activation = epilogue.activation});
}

at::Tensor by_windows(const Convolution& layer, const PackedLayer& frozen, const at::Tensor& x,
                      const Epilogue& epilogue) {
  const Pair strides = strides_of(layer);
  const kernels::Windows windows{.rows = x.size(2),
                                 .columns = x.size(3),
                                 .channels = x.size(1),
                                 .kernel_rows = frozen.window[0],
                                 .kernel_columns = frozen.window[1],
                                 .row_stride = strides[0],
                                 .column_stride = strides[1]};
  const at::Tensor residual =
      epilogue.residual.defined() ? epilogue.residual.permute({0, 2, 3, 1}) : at::Tensor();
  return by_dense_kernel(frozen, x.permute({0, 2, 3, 1}),
                         {x.size(0), (x.size(2) - 1) / strides[0] + 1, (x.size(3) - 1) / strides[1] + 1, 0},
                         {.residual = residual, .activation = epilogue.activation},
                         is_pointwise(layer, frozen.window) ? nullptr : &windows)
      .permute({0, 3, 1, 2});
}

PackedLayer packed_for_windows(const at::Tensor& kernel, const at::Tensor& bias, bool in_bf16) {
  const at::Tensor runs = kernel.permute({0, 2, 3, 1}).flatten(2);
  PackedLayer layer =
      packed_for_dense(at::constant_pad_nd(runs, {0, runs.size(2) % 2}).flatten(1), bias, in_bf16);
  layer.window = {kernel.size(2), kernel.size(3)};
  return layer;
}

at::Tensor packed_convolution(const Convolution& layer, const PackedLayer& frozen, const at::Tensor& x,
                              const Epilogue& epilogue) {
  if (frozen.window[0] > 0) return by_windows(layer, frozen, x, epilogue);
  if (frozen.for_cpu_kernel) return by_winograd(layer, frozen, x, epilogue);
  const at::Tensor& kernel = frozen.weight;
  const Pair strides = strides_of(layer);
  const Pair paddings = paddings_of(kernel);
  const auto reference = [&] {
    return apply_epilogue(at::conv2d(x, kernel, frozen.bias, strides, paddings), epilogue);
  };
  if (x.is_cpu() || epilogue.activation != Activation::relu) return reference();
  const bool adds = epilogue.residual.defined();
  const auto fused = [&] {
    return adds ? at::cudnn_convolution_add_relu(x, kernel, epilogue.residual, 1, frozen.bias, strides,
                                                 paddings, {1, 1}, 1)
                : at::cudnn_convolution_relu(x, kernel, frozen.bias, strides, paddings, {1, 1}, 1);
  };
  // On some shapes cuDNN's fused convolution is many times slower than its plain one, so both are timed.
  return run_fastest({x, {kernel.size(0), kernel.size(2), kernel.size(3), strides[0], adds ? 1 : 0}},
                     reference, {{"the fused convolution", fused}});
}

at::Tensor unpacked_convolution(const Context& context, const Convolution& layer, const at::Tensor& x) {
  const at::Tensor weight = cast_weight(context, layer.name + ".weight");
  const std::int64_t outputs = round_up(weight.size(0), x.element_size() == 2 ? tensor_core_channel_step : 1);
  const std::int64_t inputs = x.size(1) / (layer.over == Over::both ? 3 : 1);
  const at::Tensor kernel =
      planar(layer, weight, outputs, inputs).to(context.type, false, false, at::MemoryFormat::ChannelsLast);
  const Pair strides = strides_of(layer);
  if (kernel.size(2) * kernel.size(3) > 1) return at::conv2d(x, kernel, {}, strides, paddings_of(kernel));
  // oneDNN's backward pass of a strided 1 x 1 kernel writes out of bounds with few channels (oneDNN #6035).
  const at::Tensor thinned = x.slice(2, {}, {}, strides[0]).slice(3, {}, {}, strides[1]);
  return at::conv2d(thinned.contiguous(at::MemoryFormat::ChannelsLast), kernel);
}

at::Tensor padded_to(const at::Tensor& values, std::int64_t channels) {
  return values.size(0) == channels ? values : at::constant_pad_nd(values, {0, channels - values.size(0)});
}

at::Tensor batch_norm(const Context& context, const Norm& norm, const at::Tensor& x) {
  const auto weight = [&](const char* part) {
    return padded_to(context.params[norm.name + part], x.size(1));
  };
  const at::Tensor gain = weight(".weight");
  const auto& observe = context.training.observe;
  const bool own = static_cast<bool>(observe);
  // With a momentum of 1, these come back as the batch's own statistics.
  const at::Tensor mean = own ? at::zeros_like(gain) : weight(".running_mean").detach();
  const at::Tensor variance = own ? at::zeros_like(gain) : weight(".running_var").detach();
  at::Tensor out = at::batch_norm(x, gain, weight(".bias"), mean, variance, own, 1, norm.epsilon, true);
  if (own) {
    const std::int64_t channels = context.params[norm.name + ".weight"].size(0);
    const bool single = x.numel() == x.size(1);  // Its unbiased variance would be NaN.
    observe(norm.name + ".running_mean", mean.narrow(0, 0, channels));
    observe(norm.name + ".running_var", (single ? at::zeros_like(gain) : variance).narrow(0, 0, channels));
  }
  return out;
}

at::Tensor planar_convolution(const Context& context, const Convolution& layer, const at::Tensor& x,
                              const Epilogue& epilogue) {
  if (const PackedLayer* frozen = context.params.packed(layer.name + ".weight"))
    return packed_convolution(layer, *frozen, x, epilogue);
  at::Tensor y = unpacked_convolution(context, layer, x);
  y = layer.batch_norm
          ? batch_norm(context, *layer.batch_norm, y)
          : y + padded_to(context.params[layer.name + ".bias"], y.size(1)).to(context.type).view({-1, 1, 1});
  // Autograd needs neither output again, so working in place halves what a pass keeps.
  if (epilogue.residual.defined()) y.add_(epilogue.residual);
  return epilogue.activation == Activation::relu ? y.relu_()
                                                 : apply_epilogue(y, {.activation = epilogue.activation});
}

}  // namespace

PackedLayer packed(const Params& stored, const Convolution& layer, const at::TensorOptions& options,
                   bool in_bf16) {
  at::Tensor weight = stored[layer.name + ".weight"];
  at::Tensor bias;
  if (const std::optional<Norm>& norm = layer.batch_norm) {
    const at::Tensor scale =
        stored[norm->name + ".weight"] / (stored[norm->name + ".running_var"] + norm->epsilon).sqrt();
    bias = stored[norm->name + ".bias"] - stored[norm->name + ".running_mean"] * scale;
    weight = (weight.flatten(1) * scale.unsqueeze(1)).view(weight.sizes());
  } else {
    bias = stored[layer.name + ".bias"];
  }
  weight = planar(layer, weight, round_up(weight.size(0), frozen_channel_step),
                  round_up(weight.size(1), layer.takes_pixels ? 1 : frozen_channel_step));
  bias = placed(padded_to(bias, weight.size(0)), options);

  const kernels::Winograd shape{
      .inputs = weight.size(1), .outputs = weight.size(0), .square = layer.over != Over::time};
  const std::int64_t floats = shape.inputs * shape.outputs * (shape.square ? 36 : 6);
  const bool suits_winograd = ops::uses_kernels(options) && strides_of(layer)[0] == 1 &&
                              !layer.takes_pixels && weight.size(2) == 3 &&
                              weight.size(3) == (shape.square ? 3 : 1) && floats <= max_winograd_floats;
  // Winograd's transforms would magnify bf16's rounding, and in fp32 they save a square kernel more than bf16
  // does.
  if (in_bf16 && !(suits_winograd && shape.square)) return packed_for_windows(weight, bias, in_bf16);
  // Our dense kernel also fuses the residual and the ReLU. For other windows oneDNN is faster with AVX2.
  if (ops::uses_kernels(options) && is_pointwise(layer, {weight.size(2), weight.size(3)}))
    return packed_for_windows(weight, bias, in_bf16);
  if (!suits_winograd) {
    return {.weight = at::empty(weight.sizes(), options, at::MemoryFormat::ChannelsLast).copy_(weight),
            .bias = bias};
  }
  const at::Tensor transformed = at::empty({floats}, options);
  kernels::best().pack_winograd_weights(shape, weight.contiguous().const_data_ptr<float>(),
                                        transformed.data_ptr<float>());
  return {.weight = transformed, .bias = bias, .for_cpu_kernel = true};
}

at::Tensor convolution(const Context& context, const Convolution& layer, const at::Tensor& x,
                       const Epilogue& epilogue) {
  // Over space, each frame is a plane. Over time, a plane's rows are the frames and its columns their pixels.
  const std::int64_t first = layer.over == Over::time ? 2 : 0;
  const std::int64_t last = layer.over == Over::time ? 3 : x.dim() - 4;
  const auto planes = [&](const at::Tensor& values) {
    return values.defined() ? values.flatten(first, last).permute({0, 3, 1, 2}) : values;
  };
  const at::Tensor input = input_frames(layer, x).to(context.type);
  return planar_convolution(context, layer, planes(input),
                            {.residual = planes(epilogue.residual), .activation = epilogue.activation})
      .permute({0, 2, 3, 1})
      .unflatten(first, input.sizes().slice(first, last - first + 1));
}

at::Tensor max_pool(const Context& context, const at::Tensor& x) {
  // On a CPU, ATen's pool also finds indices that only a backward pass needs.
  if (context.params.frozen() && x.is_cpu()) return max_along(max_along(x, 2), 3);
  return at::max_pool2d(x.flatten(0, 1).permute({0, 3, 1, 2}), 3, 2, 1)
      .permute({0, 2, 3, 1})
      .unflatten(0, x.sizes().slice(0, 2));
}

}  // namespace reelmark::nn
