#include "nn/attention.hpp"

#include <ATen/ATen.h>

#include "core/kernels/kernels.hpp"
#include "nn/kernels.hpp"
#include "nn/ops/ops.hpp"
#include "nn/packing.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {
namespace {

// Shorter sequences are too cheap to be worth benchmarking, and their lengths often vary.
constexpr std::int64_t min_timed_tokens = 128;

at::Tensor attention_by_cpu_kernel(const kernels::Layers& kernel, const at::Tensor& qkv, std::int64_t heads) {
  const at::Tensor in = qkv.contiguous();
  const std::int64_t tokens = in.size(1);
  const std::int64_t width = in.size(2) / 3;
  at::Tensor out = at::empty({in.size(0), tokens, width}, in.options());
  kernels::Attention task{.input_stride = 3 * width,
                          .out_stride = width,
                          .query_count = tokens,
                          .key_count = tokens,
                          .width = width / heads};
  const at::Tensor scratch = at::empty({kernel.attention_scratch(task)}, in.options());
  task.scratch = scratch.data_ptr<float>();
  for (std::int64_t item = 0; item < in.size(0); ++item) {
    for (std::int64_t channel = 0; channel < width; channel += task.width) {
      task.queries = in.const_data_ptr<float>() + item * tokens * 3 * width + channel;
      task.keys = task.queries + width;
      task.values = task.keys + width;
      task.out = out.data_ptr<float>() + item * tokens * width + channel;
      kernel.attend(task);
    }
  }
  return out;
}

// LibTorch's own choice of backend follows a fixed order, whatever the GPU and the shape.
// Each tensor is [batch, heads, tokens, a head's width].
at::Tensor fastest_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v) {
  return run_fastest(
      {q, {k.size(2)}}, [&] { return at::scaled_dot_product_attention(q, k, v); },
      {{"cuDNN's attention",
        [&] { return std::get<0>(at::_scaled_dot_product_cudnn_attention(q, k, v, std::nullopt, false)); }},
       {"FlashAttention", [&] { return std::get<0>(at::_scaled_dot_product_flash_attention(q, k, v)); }},
       {"memory-efficient attention", [&] {
          return std::get<0>(at::_scaled_dot_product_efficient_attention(q, k, v, std::nullopt, false));
        }}});
}

at::Tensor rotated_by_aten(const at::Tensor& qkv, const Rotary& code) {
  const at::Tensor& table = code.table;
  const std::int64_t width = qkv.size(2) / 3;
  const std::vector<at::Tensor> parts = qkv.split_with_sizes({2 * width, width}, 2);
  const at::Tensor x = parts[0].unflatten(2, {-1, table.size(2)});
  const at::Tensor partners = x.unflatten(3, {-1, 2, code.gap}).flip(4).flatten(3);
  const at::Tensor turned = x * table[0].unsqueeze(1) + partners * table[1].unsqueeze(1);
  return at::cat({turned.flatten(2).to(qkv.scalar_type()), parts[1]}, 2);
}

}  // namespace

at::Tensor attention(const Context& context, const at::Tensor& queries, const at::Tensor& keys,
                     const at::Tensor& values, std::int64_t heads, const at::Tensor& mask) {
  const auto by_head = [&](const at::Tensor& x) { return x.unflatten(2, {heads, -1}).transpose(1, 2); };
  const at::Tensor q = by_head(queries);
  const at::Tensor k = by_head(keys);
  const at::Tensor v = by_head(values);
  // The fused backends all take 16 bits in heads of a multiple of 8 channels. Called directly, they do not
  // check all that they need.
  const bool timed = context.params.frozen() && !q.is_cpu() && !mask.defined() && q.element_size() == 2 &&
                     q.size(3) % 8 == 0 && q.size(3) <= 128 &&
                     std::min(q.size(2), k.size(2)) >= min_timed_tokens;
  const at::Tensor attended =
      timed ? fastest_attention(q, k, v)
            : at::scaled_dot_product_attention(q, k, v, mask.defined() ? std::optional(mask) : std::nullopt);
  return attended.transpose(1, 2).flatten(2);
}

at::Tensor self_attention(const Context& context, const at::Tensor& qkv, std::int64_t heads,
                          const at::Tensor& mask) {
  if (context.params.frozen() && !mask.defined() && ops::uses_kernels(qkv.options()))
    return attention_by_cpu_kernel(cpu_layers(context.bf16_kernels), qkv, heads);
  // Unbound, so that the three gradients are joined once and not each padded with zeros.
  const std::vector<at::Tensor> parts = qkv.unflatten(2, {3, -1}).unbind(2);
  return attention(context, parts[0], parts[1], parts[2], heads, mask);
}

at::Tensor rotated(const Context& context, const at::Tensor& qkv, const Rotary& code) {
  const std::int64_t width = code.table.size(2);
  const auto reference = [&] { return rotated_by_aten(qkv, code); };
  const auto kernel = [&](const at::Tensor& target) {
    gpu::rotate_in_place(target, code.table, code.gap);
    return target;
  };
  if (!context.params.frozen() || context.type == at::kDouble || !gpu::takes_rotary(width, code.gap))
    return reference();
  // The kernel is faster on a CPU too, where it makes one pass instead of five.
  if (qkv.is_cpu()) return kernel(qkv);
  const auto on_copy = [&] { return kernel(qkv.clone()); };
  return passes_self_check("the rotary kernel", {qkv, {width, code.gap}}, reference, on_copy) ? kernel(qkv)
                                                                                              : reference();
}

// The query goes back through the key weights to meet the tokens themselves, and only their weighted mean
// goes through the value weights. A key bias cancels in the softmax. It stays in fp32, as 16 bits would round
// the scores.
at::Tensor single_query_attention(const Context& context, const Linear& qkv, std::int64_t heads,
                                  const at::Tensor& query_input, const at::Tensor& tokens,
                                  const at::Tensor& value_inputs) {
  const at::Tensor matrix = matrix_of(context.params, qkv);
  const std::vector<at::Tensor> weights = matrix.chunk(3);
  const std::vector<at::Tensor> biases =
      (qkv.biases.empty() ? matrix.new_zeros({matrix.size(0)}) : bias_of(context.params, qkv)).chunk(3);
  const auto by_head = [&](const at::Tensor& x, int axis) { return x.unflatten(axis, {heads, -1}); };
  const at::Tensor query = by_head(at::linear(query_input, weights[0], biases[0]), 1);
  const at::Tensor probe =
      at::einsum("bhc,hcd->bhd", {query / std::sqrt(query.size(2)), by_head(weights[1], 0)});
  const at::Tensor mean = at::bmm(at::bmm(probe, tokens.transpose(1, 2)).softmax(-1),
                                  value_inputs.defined() ? value_inputs : tokens);
  return at::einsum("bhd,hcd->bhc", {mean, by_head(weights[2], 0)}).flatten(1) + biases[2];
}

}  // namespace reelmark::nn
