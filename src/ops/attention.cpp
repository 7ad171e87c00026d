#include <ATen/ATen.h>

#include "reelmark/kernels/kernels.hpp"
#include "reelmark/ops/ops.hpp"

namespace reelmark::ops {

at::Tensor self_attention(const at::Tensor& qkv, std::int64_t heads) {
  if (!uses_kernels(qkv.options())) {
    const at::Tensor parts = qkv.unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4});
    return at::scaled_dot_product_attention(parts[0], parts[1], parts[2]).transpose(1, 2).flatten(2);
  }
  const at::Tensor in = qkv.contiguous();
  const std::int64_t tokens = in.size(1);
  const std::int64_t width = in.size(2) / 3;
  at::Tensor out = at::empty({in.size(0), tokens, width}, in.options());
  kernels::Attention task{.input_stride = 3 * width,
                          .out_stride = width,
                          .query_count = tokens,
                          .key_count = tokens,
                          .width = width / heads};
  const at::Tensor scratch = at::empty({kernels::best().attention_scratch(task)}, in.options());
  task.scratch = scratch.data_ptr<float>();
  for (std::int64_t item = 0; item < in.size(0); ++item) {
    for (std::int64_t channel = 0; channel < width; channel += task.width) {
      task.queries = in.const_data_ptr<float>() + item * tokens * 3 * width + channel;
      task.keys = task.queries + width;
      task.values = task.keys + width;
      task.out = out.data_ptr<float>() + item * tokens * width + channel;
      kernels::best().attend(task);
    }
  }
  return out;
}

}  // namespace reelmark::ops
