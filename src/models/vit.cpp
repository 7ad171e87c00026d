#include "models/vit.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {
namespace {

class VisionTransformer final : public Backbone {
 public:
  explicit VisionTransformer(Vit vit) : vit_(std::move(vit)) {}

  Cost cost(const View& view) const override {
    const std::int64_t frames = view.frames + (vit_.drops_odd_frames ? 0 : vit_.tubelet - 1);
    const TokenGrid clip{.time = std::max<std::int64_t>(1, frames / vit_.tubelet),
                         .rows = view.crop.height / vit_.patch,
                         .columns = view.crop.width / vit_.patch};
    const std::int64_t sequences = vit_.per_frame ? clip.time : 1;
    const std::int64_t tokens = clip.count() / sequences + vit_.prefix_tokens();
    const std::int64_t embedding = clip.count() * 3 * vit_.tubelet * vit_.patch * vit_.patch * vit_.width;
    const std::int64_t per_token = vit_.token_weights + std::ssize(vit_.blocks) * 2 * vit_.width * tokens;
    return {.width = vit_.feature_width,
            .steps = clip.time,
            .tokens = clip.count(),
            .flops = 2 * (static_cast<double>(embedding) +
                          static_cast<double>(sequences * tokens) * static_cast<double>(per_token)),
            .token_width = vit_.width};
  }

  int depth() const override { return static_cast<int>(vit_.blocks.size()); }
  bool has_class_token() const override { return !vit_.class_token.empty(); }

  std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& clips, Output output,
                                    std::span<const int> layers) const override {
    const at::Tensor patches = patch_tokens(context, clips);
    const TokenGrid grid{
        .time = vit_.per_frame ? 1 : patches.size(1), .rows = patches.size(2), .columns = patches.size(3)};
    nn::ResidualStream stream(embedded(context, patches.view({-1, grid.count(), vit_.width}), grid));
    const nn::AttentionInputs inputs{.rotary = rotary_code(context, grid, patches.device())};
    const std::vector<nn::PathFactors> paths =
        nn::drop_paths(context.training, std::ssize(vit_.blocks), stream.values());
    std::vector<Features> found;
    std::size_t done = 0;
    for (const int layer : layers) {
      // The network's last block computes only what the output needs.
      const bool is_last = layer == depth();
      const std::size_t count = layer - done - (is_last ? 1 : 0);
      nn::apply_blocks(context, std::span(vit_.blocks).subspan(done, count), stream, inputs,
                       std::span(paths).subspan(done, count));
      done = layer;
      found.push_back(by_clip(is_last ? after_last_block(context, stream, grid, inputs, paths.back(), output)
                                      : pooled_tokens(context, layer, stream.values(), grid, output),
                              patches.sizes()));
    }
    return found;
  }

 private:
  Features after_last_block(const nn::Context& context, nn::ResidualStream& stream, TokenGrid grid,
                            const nn::AttentionInputs& inputs, const nn::PathFactors& paths,
                            Output output) const {
    if (vit_.pooling == Vit::Pooling::norm_of_mean && output != Output::tokens)
      return pooled_means(context, depth(), last_means(context, stream, grid, inputs, paths));
    if (vit_.has_first_token_shortcut() && output <= (vit_.per_frame ? Output::frames : Output::pooled))
      return {.pooled = last_norm(context, depth(), last_first_token(context, stream, paths))};
    nn::apply_block(context, vit_.blocks.back(), stream, inputs, paths);
    return pooled_tokens(context, depth(), stream.values(), grid, output);
  }

  // From a row for each sequence to one for each clip. `shape` is that of the patches' tokens.
  Features by_clip(Features features, at::IntArrayRef shape) const {
    if (vit_.per_frame) {
      features.frames = features.pooled.view({shape[0], shape[1], -1});
      features.pooled = features.frames.mean(1);
    }
    if (features.tokens.defined()) features.tokens = features.tokens.reshape(shape);
    if (features.class_tokens.defined())
      features.class_tokens = features.class_tokens.reshape({shape[0], -1, vit_.width});
    for (at::Tensor* part : {&features.pooled, &features.frames, &features.tokens, &features.class_tokens}) {
      if (part->defined()) *part = part->to(at::kFloat);
    }
    return features;
  }

  at::Tensor patch_tokens(const nn::Context& context, const nn::Pixels& clips) const {
    if (vit_.modalities && clips.frames() == 1) {
      return nn::linear(context, vit_.modalities->image_patches, clips.patches(1, vit_.patch, context.type)) +
             context.params[vit_.modalities->image_embedding];
    }
    const nn::Pixels used = vit_.drops_odd_frames ? clips.whole_tubelets(vit_.tubelet) : clips;
    const at::Tensor tokens =
        nn::linear(context, vit_.patches, used.patches(vit_.tubelet, vit_.patch, context.type));
    return vit_.modalities ? tokens + context.params[vit_.modalities->video_embedding] : tokens;
  }

  nn::Rotary rotary_code(const nn::Context& context, TokenGrid grid, c10::Device device) const {
    if (!vit_.rotary_table) return {};
    const auto with_prefix = [&](TokenGrid shape) {
      // The tokens before the patches are not turned, so they get a cosine of 1 and a sine of 0.
      at::Tensor table =
          at::constant_pad_nd(vit_.rotary_table(context.params, shape), {0, 0, vit_.prefix_tokens(), 0});
      table.select(0, 0).slice(0, 0, vit_.prefix_tokens()).fill_(1);
      return table;
    };
    return {.table = rotary_tables_.get(grid, device, with_prefix), .gap = vit_.rotary_gap};
  }

  // The class token and the registers, [tokens, width], with their positions.
  at::Tensor prefix(const nn::Params& params) const {
    std::vector<at::Tensor> parts;
    for (const std::string& name : {vit_.class_token, vit_.registers}) {
      if (!name.empty()) parts.push_back(params[name].view({-1, vit_.width}));
    }
    at::Tensor tokens = parts.size() == 1 ? parts[0] : at::cat(parts);
    if (vit_.prefix_rows == 0) return tokens;
    const at::Tensor rows = params[vit_.prefix_table].view({-1, vit_.width}).slice(0, 0, vit_.prefix_rows);
    const std::int64_t unplaced = vit_.prefix_tokens() - vit_.prefix_rows;
    return tokens + (unplaced > 0 ? at::constant_pad_nd(rows, {0, 0, 0, unplaced}) : rows);
  }

  at::Tensor position_table(const nn::Context& context, TokenGrid grid, c10::Device device) const {
    if (vit_.fixed_table) return position_tables_.get(grid, device, vit_.fixed_table);
    const auto learned = [&](TokenGrid shape) { return vit_.learned_table(context.params, shape); };
    return context.params.frozen() ? position_tables_.get(grid, device, learned) : learned(grid);
  }

  at::Tensor embedded(const nn::Context& context, const at::Tensor& patches, TokenGrid grid) const {
    at::Tensor x = vit_.fixed_table || vit_.learned_table
                       ? patches + position_table(context, grid, patches.device())
                       : patches.to(nn::stream_type(context.type));
    if (vit_.prefix_tokens() > 0) x = at::cat({prefix(context.params).expand({x.size(0), -1, -1}), x}, 1);
    return vit_.first_norm ? nn::layer_norm(context, *vit_.first_norm, x) : x;
  }

  // The mean of the patches' tokens at each time. The MLP's last layer is linear, so the mean can precede it.
  at::Tensor last_means(const nn::Context& context, nn::ResidualStream& stream, TokenGrid grid,
                        const nn::AttentionInputs& inputs, const nn::PathFactors& paths) const {
    const nn::Block& block = vit_.blocks.back();
    nn::add_attention(context, block.attention, stream, inputs, paths.attention);
    const at::Tensor hidden = means_over_space(nn::mlp_hidden(context, block.mlp, stream), grid);
    nn::ResidualStream means(means_over_space(stream.values(), grid));
    means.add(context, block.mlp.contract, hidden, paths.mlp);
    return means.values();
  }

  at::Tensor last_first_token(const nn::Context& context, nn::ResidualStream& stream,
                              const nn::PathFactors& paths) const {
    const nn::Block& block = vit_.blocks.back();
    const nn::Attention& attention = block.attention;
    const at::Tensor tokens = nn::layer_norm(context, attention.norm, stream.values());
    const at::Tensor attended =
        nn::single_query_attention(context, attention.qkv, attention.heads, tokens.select(1, 0), tokens);
    nn::ResidualStream first(stream.values().slice(1, 0, 1));
    first.add(context, attention.projection, attended.unsqueeze(1), paths.attention);
    nn::add_mlp(context, block.mlp, first, paths.mlp);
    return first.values().squeeze(1);
  }

  at::Tensor means_over_space(const at::Tensor& tokens, TokenGrid grid) const {
    return tokens.slice(1, vit_.prefix_tokens()).unflatten(1, {grid.time, -1}).mean(2);
  }

  at::Tensor last_norm(const nn::Context& context, int layer, const at::Tensor& x) const {
    if (vit_.layer_norms.contains(layer)) return nn::layer_norm(context, vit_.layer_norms.at(layer), x);
    return vit_.last_norm ? nn::layer_norm(context, *vit_.last_norm, x) : x;
  }

  Features pooled_means(const nn::Context& context, int layer, const at::Tensor& means) const {
    return {.pooled = last_norm(context, layer, means.mean(1)), .frames = last_norm(context, layer, means)};
  }

  // A step in time gets what the pool makes of that step's patches alone.
  Features pooled_by_attention(const nn::Context& context, const at::Tensor& normed, TokenGrid grid,
                               Output output) const {
    Features features{.pooled = vit_.pool(context, normed)};
    if (vit_.per_frame || output == Output::pooled) return features;
    const at::Tensor steps =
        normed.slice(1, vit_.prefix_tokens()).unflatten(1, {grid.time, -1}).flatten(0, 1);
    features.frames = vit_.pool(context, steps).unflatten(0, {-1, grid.time});
    return features;
  }

  Features pooled_tokens(const nn::Context& context, int layer, const at::Tensor& x, TokenGrid grid,
                         Output output) const {
    const bool norm_comes_first =
        vit_.pooling == Vit::Pooling::mean_of_norm || vit_.pooling == Vit::Pooling::attention;
    const at::Tensor normed =
        norm_comes_first || output == Output::tokens ? last_norm(context, layer, x) : at::Tensor();
    Features features;
    if (vit_.pooling == Vit::Pooling::attention) {
      features = pooled_by_attention(context, normed, grid, output);
    } else if (norm_comes_first) {
      features.frames = means_over_space(normed, grid);
      features.pooled = features.frames.mean(1);
    } else {
      features = pooled_means(context, layer, means_over_space(x, grid));
    }
    if (vit_.pooling == Vit::Pooling::first_token)
      features.pooled = last_norm(context, layer, x.select(1, 0));
    if (output == Output::tokens) features.tokens = normed.slice(1, vit_.prefix_tokens());
    if (output == Output::tokens && has_class_token()) features.class_tokens = normed.select(1, 0);
    return features;
  }

  Vit vit_;
  TableCache position_tables_;
  TableCache rotary_tables_;
};

}  // namespace

std::shared_ptr<const Backbone> vit_backbone(Vit vit) {
  return std::make_shared<VisionTransformer>(std::move(vit));
}

}  // namespace reelmark::models
