#include <ATen/ATen.h>
#include <ATen/TensorIterator.h>

#include "core/kernels/kernels.hpp"
#include "nn/ops/ops.hpp"

namespace reelmark::nn::ops {

bool uses_kernels(const at::TensorOptions& options) {
  return options.device().is_cpu() && options.dtype() == at::kFloat && kernels::best().wide;
}

at::Tensor matmul(const at::Tensor& a, const at::Tensor& b) {
  if (!uses_kernels(a.options()) || a.numel() == 0) return at::mm(a, b);
  TORCH_CHECK(a.size(1) == b.size(0), "the matrices do not fit each other");
  const kernels::Table& kernel = kernels::best();
  const kernels::Index padded =
      (b.size(1) + kernel.panel_width - 1) / kernel.panel_width * kernel.panel_width;
  kernels::Dense shape{.inputs = a.size(1), .outputs = padded};
  const at::Tensor packed = at::empty({kernel.fp32.dense_weight_count(shape)}, a.options());
  const at::Tensor right = b.stride(1) == 1 ? b : b.contiguous();
  kernel.pack_dense_matrix(shape, right.const_data_ptr<float>(), right.stride(0), right.size(1),
                           packed.data_ptr<float>());
  shape.weights = packed.const_data_ptr<float>();

  const bool transposed = !a.is_contiguous() && a.stride(0) == 1;
  const at::Tensor left = transposed ? a : a.contiguous();
  shape.in_column_stride = transposed ? a.stride(1) : 0;
  const at::Tensor out = at::empty({a.size(0), padded}, a.options());
  const at::Tensor out_rows = out.select(1, 0);
  const at::Tensor in_rows = left.select(1, 0);
  // An iterator over the rows lends us ATen's threads. Unlike at::parallel_for, it needs no OpenMP here.
  at::TensorIteratorConfig().add_output(out_rows).add_const_input(in_rows).build().for_each(
      [&](char** first, const std::int64_t* /*strides*/, std::int64_t rows, std::int64_t /*one*/) {
        std::vector<float> scratch(kernel.fp32.dense_scratch(shape));
        kernels::Dense task = shape;
        task.out = reinterpret_cast<float*>(first[0]);
        task.in = reinterpret_cast<const float*>(first[1]);
        task.rows = rows;
        task.scratch = scratch.data();
        kernel.fp32.dense(task);
      },
      /*grain_size=*/48);
  return out.narrow(1, 0, b.size(1));
}

}  // namespace reelmark::nn::ops
