// Our dense CPU kernel, as linear layers and convolutions call it.
#include <ATen/ATen.h>

#include "nn/packing.hpp"

namespace reelmark::nn {

PackedLayer packed_for_dense(const at::Tensor& weight, const at::Tensor& bias, bool in_bf16) {
  const kernels::Layers& kernel = cpu_layers(in_bf16);
  const kernels::Dense shape{.inputs = weight.size(1), .outputs = weight.size(0)};
  const at::Tensor panels = at::empty({kernel.dense_weight_count(shape)}, bias.options());
  kernel.pack_dense_weights(shape, weight.contiguous().const_data_ptr<float>(), bias.const_data_ptr<float>(),
                            panels.data_ptr<float>());
  return {.weight = panels, .bias = bias, .for_cpu_kernel = true, .in_bf16 = in_bf16};
}

at::Tensor by_dense_kernel(const PackedLayer& layer, const at::Tensor& x, std::vector<std::int64_t> shape,
                           const Epilogue& epilogue, const kernels::Windows* windows) {
  const kernels::Layers& kernel = cpu_layers(layer.in_bf16);
  const std::int64_t outputs = layer.bias.size(0);
  shape.back() = outputs;
  const at::Tensor out = at::empty(shape, x.options());
  const at::Tensor in = x.contiguous();
  const at::Tensor residual =
      epilogue.residual.defined() ? epilogue.residual.expand_as(out).contiguous() : at::Tensor();
  kernels::Dense task{.in = in.const_data_ptr<float>(),
                      .weights = layer.weight.const_data_ptr<float>(),
                      .residual = residual.defined() ? residual.const_data_ptr<float>() : nullptr,
                      .out = out.data_ptr<float>(),
                      .rows = out.numel() / outputs,
                      .inputs = x.size(-1),
                      .outputs = outputs,
                      .gelu = epilogue.activation == Activation::gelu,
                      .relu = epilogue.activation == Activation::relu,
                      .windows = windows};
  if (windows != nullptr) {
    const std::int64_t run = windows->kernel_columns * windows->channels;
    task.inputs = windows->kernel_rows * (run + run % 2);
  }
  TORCH_CHECK(kernel.dense_weight_count(task) == layer.weight.numel(), "the input has the wrong width");
  const at::Tensor scratch = at::empty({kernel.dense_scratch(task)}, x.options());
  task.scratch = scratch.data_ptr<float>();
  kernel.dense(task);
  return task.gelu || task.relu ? out : apply_epilogue(out, {.activation = epilogue.activation});
}

}  // namespace reelmark::nn
