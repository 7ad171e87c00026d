#include "models/trx.hpp"

#include <ATen/ATen.h>

#include "models/positions.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

constexpr double dropout_rate = 0.1;

std::string name_of(std::size_t transformer, std::string_view layer) {
  return fmt::format("transformers.{}.{}", transformer, layer);
}

// [tuples, frames x size]: 1 where a frame stands at a place of a tuple.
at::Tensor tuple_members(std::int64_t frames, std::int64_t size) {
  return at::one_hot(at::combinations(at::arange(frames), size), frames).mT().flatten(1);
}

}  // namespace

nn::WeightList Trx::weights(std::int64_t feature_width) const {
  nn::WeightList list;
  for (std::size_t i = 0; i < tuple_sizes.size(); ++i) {
    list.add_linear(name_of(i, "k_linear"), width, tuple_sizes[i] * feature_width);
    list.add_linear(name_of(i, "v_linear"), width, tuple_sizes[i] * feature_width);
    list.add_norm(name_of(i, "norm_k"), width);
  }
  return list;
}

std::vector<std::int64_t> Trx::tuple_counts(std::int64_t frames) const {
  constexpr std::int64_t max_tuples = 2000;
  std::vector<std::int64_t> counts;
  for (const std::int64_t size : tuple_sizes) {
    std::int64_t& count = counts.emplace_back(1);
    for (std::int64_t i = 0; i < size; ++i) count = count * (frames - i) / (i + 1);
    if (count > 0 && count <= max_tuples) continue;
    fail<InputError>(
        "trx: the features have {} in time, which give {} tuples of {}; it takes 1 to {}, so change the "
        "view's frames",
        counted(frames, "position"), count, size, max_tuples);
  }
  return counts;
}

at::Tensor Trx::tuples(const nn::Context& context, const at::Tensor& frames,
                       const std::optional<at::Generator>& dropout) const {
  const at::Tensor coded =
      frames + (0.1 * flat_table({.time = frames.size(1)}, frames.size(2))).to(frames.options());
  std::vector<at::Tensor> all;
  for (std::size_t i = 0; i < tuple_sizes.size(); ++i) {
    at::Tensor x = coded;
    if (dropout) x = x * (at::rand(x.sizes(), dropout) >= dropout_rate).to(x.device()) / (1 - dropout_rate);
    const at::Tensor members = tuple_members(x.size(1), tuple_sizes[i]).to(x.options());
    // A layer on joined frames is a sum of layers on each, so a frame is projected once for each place.
    const auto project = [&](std::string_view layer) {
      const at::Tensor by_place = context.params[name_of(i, layer) + ".weight"].view({-1, x.size(2)});
      const at::Tensor parts = at::linear(x, by_place).unflatten(2, {width, -1}).mT().flatten(1, 2);
      return members.expand({x.size(0), -1, -1}).bmm(parts) + context.params[name_of(i, layer) + ".bias"];
    };
    all.push_back(at::cat(
        {nn::layer_norm(context, {name_of(i, "norm_k")}, project("k_linear")), project("v_linear")}, 2));
  }
  return at::cat(all, 1);
}

at::Tensor Trx::logits(const at::Tensor& queries, const at::Tensor& supports, std::int64_t frames) const {
  const std::vector<std::int64_t> counts = tuple_counts(frames);
  const std::vector<at::Tensor> query_tuples = queries.split_with_sizes(counts, 2);
  const std::vector<at::Tensor> support_tuples = supports.split_with_sizes(counts, 3);
  std::vector<at::Tensor> distances;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const std::vector<at::Tensor> query = query_tuples[i].flatten(1, 2).unsqueeze(1).chunk(2, 3);
    const std::vector<at::Tensor> support = support_tuples[i].flatten(2, 3).chunk(2, 3);
    const at::Tensor prototypes =
        (query[0].matmul(support[0].mT()) / std::sqrt(width)).softmax(3).matmul(support[1]);
    distances.push_back((query[1] - prototypes).square().sum(3).unflatten(2, {-1, counts[i]}).mean(3));
  }
  return -at::stack(distances).mean(0).mT();
}

}  // namespace reelmark::models
