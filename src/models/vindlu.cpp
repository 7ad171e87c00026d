#include "models/vindlu.hpp"

#include <ATen/ATen.h>

#include "models/relative_bias.hpp"
#include "nn/autograd.hpp"

namespace reelmark::models {
namespace {

// Its tokens are [batch, time, 1 + patches, D], with a class token in each frame.
class VindluNetwork final : public Backbone {
 public:
  explicit VindluNetwork(Vindlu vindlu) : vindlu_(std::move(vindlu)), biases_(vindlu_.layers.size()) {}

  int depth() const override { return static_cast<int>(vindlu_.layers.size()); }
  bool has_class_token() const override { return true; }

  Cost cost(const View& view) const override {
    Cost cost = vit_backbone(vindlu_.beit)->cost(view);
    if (view.frames == 1) return cost;
    const std::int64_t per_token = depth() * cost.width * (4 * cost.width + 2 * cost.steps);
    cost.flops += 2 * static_cast<double>(cost.tokens + cost.steps) * static_cast<double>(per_token);
    return cost;
  }

  std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& clips, Output output,
                                    std::span<const int> layers) const override {
    const Vit& beit = vindlu_.beit;
    const at::Tensor patches = nn::linear(context, beit.patches, clips.patches(1, beit.patch, context.type));
    const TokenGrid grid{.rows = patches.size(2), .columns = patches.size(3)};
    at::Tensor x = embedded(context.params, patches.flatten(2, 3).to(nn::stream_type(context.type)));
    // The authors drop a block's paths for each frame, and the temporal one for each clip.
    const std::vector<nn::PathFactors> frame_paths =
        nn::drop_paths(context.training, depth(), x.flatten(0, 1));
    const std::vector<nn::PathFactors> clip_paths = nn::drop_paths(context.training, depth(), x);
    const std::size_t recomputed = layers_to_recompute(context, x);
    std::vector<Features> found;
    for (std::size_t i = 0; found.size() < layers.size(); ++i) {
      // The bias is made outside the checkpoint. Whether it needs a gradient decides which attention kernel
      // runs, and both passes must use the same.
      const auto apply = [this, context, i, bias = attention_bias(context, i, grid, x.device()),
                          paths = frame_paths[i],
                          temporal_path = clip_paths[i].attention](const at::Tensor& tokens) {
        return vindlu_.temporal_comes_first
                   ? within_frames(context, i, over_time(context, i, tokens, temporal_path), bias, paths)
                   : over_time(context, i, within_frames(context, i, tokens, bias, paths), temporal_path);
      };
      x = i < recomputed ? nn::checkpointed(apply, x) : apply(x);
      if (std::cmp_equal(i + 1, layers[found.size()])) found.push_back(pooled(context, x, grid, output));
    }
    return found;
  }

 private:
  // As in the authors' code, a shorter clip takes the table's first rows, and a longer one stretches it.
  at::Tensor embedded(const nn::Params& params, const at::Tensor& patches) const {
    const std::int64_t frames = patches.size(1);
    at::Tensor times = params[vindlu_.time_table].squeeze(2);
    times =
        frames <= times.size(1)
            ? times.slice(1, 0, frames)
            : at::upsample_linear1d(times.transpose(1, 2), {frames}, /*align_corners=*/false).transpose(1, 2);
    const at::Tensor first = params[vindlu_.beit.class_token].expand({patches.size(0), frames, 1, -1});
    return at::cat({first, patches}, 2) + times.unsqueeze(2);
  }

  // The attention over time keeps about half as much as a block does.
  std::size_t layers_to_recompute(nn::Context context, const at::Tensor& x) const {
    context.training.activation_bytes = context.training.activation_bytes / 3 * 2;
    nn::ResidualStream stream(x);
    return nn::blocks_to_recompute(context, vindlu_.beit.blocks, stream);
  }

  at::Tensor attention_bias(const nn::Context& context, std::size_t layer, TokenGrid grid,
                            c10::Device device) const {
    const auto make = [&](TokenGrid shape) {
      return relative_position_bias(context.params[vindlu_.layers[layer].bias_table], shape, splines_);
    };
    const at::Tensor bias = context.params.frozen() ? biases_[layer].get(grid, device, make) : make(grid);
    return bias.to(context.type).unsqueeze(0);
  }

  at::Tensor within_frames(const nn::Context& context, std::size_t layer, const at::Tensor& x,
                           const at::Tensor& bias, const nn::PathFactors& paths) const {
    nn::ResidualStream stream(x.flatten(0, 1));
    nn::apply_block(context, vindlu_.beit.blocks[layer], stream, {.mask = bias}, paths);
    return stream.values().reshape(x.sizes());
  }

  at::Tensor over_time(const nn::Context& context, std::size_t layer, const at::Tensor& x,
                       const at::Tensor& path) const {
    if (x.size(1) == 1) return x;  // The authors skip it for a picture.
    nn::ResidualStream stream(x.transpose(1, 2).contiguous().flatten(0, 1));
    nn::add_attention(context, vindlu_.layers[layer].temporal, stream, {},
                      path.defined() ? path.expand({-1, x.size(2), 1}).reshape({-1, 1, 1}) : path);
    return stream.values().unflatten(0, {x.size(0), -1}).transpose(1, 2).contiguous();
  }

  Features pooled(const nn::Context& context, const at::Tensor& x, TokenGrid grid, Output output) const {
    Features features;
    features.frames =
        nn::layer_norm(context, vindlu_.beit.last_norm.value(), x.slice(2, 1).mean(2)).to(at::kFloat);
    features.pooled = features.frames.mean(1);
    if (output != Output::tokens) return features;
    const at::Tensor tokens =
        (vindlu_.token_norm ? nn::layer_norm(context, *vindlu_.token_norm, x) : x).to(at::kFloat);
    features.tokens = tokens.slice(2, 1).unflatten(2, {grid.rows, grid.columns});
    features.class_tokens = tokens.select(2, 0);
    return features;
  }

  Vindlu vindlu_;
  std::vector<TableCache> biases_;
  TableCache splines_;
};

}  // namespace

std::shared_ptr<const Backbone> vindlu_backbone(Vindlu vindlu) {
  return std::make_shared<VindluNetwork>(std::move(vindlu));
}

}  // namespace reelmark::models
