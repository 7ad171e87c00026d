#include <ATen/ATen.h>

#include "reelmark/kernels/kernels.hpp"
#include "reelmark/ops/ops.hpp"

namespace reelmark::ops {

bool uses_kernels(const at::TensorOptions& options) {
  return options.device().is_cpu() && options.dtype() == at::kFloat && kernels::best().wide;
}

at::Tensor placed(const at::Tensor& tensor, const at::TensorOptions& options) {
  return tensor.to(options, false, true).contiguous();
}

Linear::Linear(const at::Tensor& weight, const at::Tensor& bias, const at::TensorOptions& options)
    : outputs_(weight.size(0)) {
  if (!uses_kernels(options)) {
    weight_ = placed(weight, options);
    bias_ = placed(bias, options);
    return;
  }
  const kernels::Dense shape{.inputs = weight.size(1), .outputs = outputs_};
  weight_ = at::empty({kernels::best().dense_weight_count(shape)}, options);
  kernels::best().pack_dense_weights(shape, weight.to(options).contiguous().const_data_ptr<float>(),
                                     bias.to(options).contiguous().const_data_ptr<float>(),
                                     weight_.data_ptr<float>());
}

at::Tensor Linear::operator()(const at::Tensor& x, const Finish& finish) const {
  if (bias_.defined()) {
    at::Tensor out = at::linear(x, weight_, bias_);
    if (finish.residual.defined()) out.add_(finish.residual);
    return finish.activate ? at::gelu_(out) : out;
  }
  std::vector<std::int64_t> shape = x.sizes().vec();
  shape.back() = outputs_;
  at::Tensor out = at::empty(shape, x.options());
  const at::Tensor in = x.contiguous();
  const at::Tensor residual =
      finish.residual.defined() ? finish.residual.expand_as(out).contiguous() : at::Tensor();
  kernels::Dense task{.in = in.const_data_ptr<float>(),
                      .weights = weight_.const_data_ptr<float>(),
                      .residual = residual.defined() ? residual.const_data_ptr<float>() : nullptr,
                      .out = out.data_ptr<float>(),
                      .rows = out.numel() / outputs_,
                      .inputs = x.size(-1),
                      .outputs = outputs_,
                      .gelu = finish.activate};
  TORCH_CHECK(kernels::best().dense_weight_count(task) == weight_.numel(), "the input has the wrong width");
  const at::Tensor scratch = at::empty({kernels::best().dense_scratch(task)}, x.options());
  task.scratch = scratch.data_ptr<float>();
  kernels::best().dense(task);
  return out;
}

}  // namespace reelmark::ops
