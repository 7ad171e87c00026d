// The VideoMAE ViT, with the keys of transformers or of its authors.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "architecture.hpp"
#include "transformer.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;

struct Layout {
  std::string patches;
  std::string blocks;
  std::string attention_norm;
  std::string attention;
  std::string projection;
  std::string mlp_norm;
  std::string expand;
  std::string contract;
  double epsilon;
  double pooled_epsilon;
};

const Layout transformers_layout = {.patches = "embeddings.patch_embeddings.projection",
                                    .blocks = "encoder.layer.",
                                    .attention_norm = "layernorm_before",
                                    .attention = "attention.attention",
                                    .projection = "attention.output.dense",
                                    .mlp_norm = "layernorm_after",
                                    .expand = "intermediate.dense",
                                    .contract = "output.dense",
                                    .epsilon = 1e-12,
                                    .pooled_epsilon = 1e-5};  // Whatever the config says.

const Layout authors_layout = {.patches = "patch_embed.proj",
                               .blocks = "blocks.",
                               .attention_norm = "norm1",
                               .attention = "attn",
                               .projection = "attn.proj",
                               .mlp_norm = "norm2",
                               .expand = "mlp.fc1",
                               .contract = "mlp.fc2",
                               .epsilon = 1e-6,
                               .pooled_epsilon = 1e-6};

at::Tensor sinusoid_table(std::int64_t tokens, std::int64_t width) {
  const at::Tensor channel = at::arange(width, at::kDouble);
  const at::Tensor odd = channel.remainder(2);
  const at::Tensor angles =
      at::arange(tokens, at::kDouble).unsqueeze(1) / at::pow(10000, (channel - odd) / width);
  return at::where(odd == 1, angles.cos(), angles.sin());
}

class VideoMae final : public Backbone {
 public:
  explicit VideoMae(Parameters& weights) {
    const bool by_authors = weights.has("blocks.0.norm1.weight") || weights.has("patch_embed.proj.weight");
    const Layout& layout = by_authors ? authors_layout : transformers_layout;
    const std::string kernel = layout.patches + ".weight";
    const std::string first = layout.blocks + "0.";
    const std::int64_t width = weights.size(
        "hidden_size",
        weights.measure(
            {{kernel, 0}, {layout.patches + ".bias", 0}, {first + layout.mlp_norm + ".weight", 0}}, 768));
    const std::int64_t hidden =
        weights.size("intermediate_size", weights.measure({{first + layout.expand + ".weight", 0},
                                                           {first + layout.expand + ".bias", 0},
                                                           {first + layout.contract + ".weight", 1}},
                                                          4 * width));
    const std::int64_t tubelet = weights.size("tubelet_size", weights.measure({{kernel, 2}}, 2));
    const std::int64_t patch = weights.size("patch_size", weights.measure({{kernel, 3}}, 16));
    const std::int64_t depth = weights.size("num_hidden_layers", weights.count(layout.blocks, 12));
    const double epsilon = weights.number("layer_norm_eps", layout.epsilon);

    const at::Tensor projection = weights.take(kernel, {width, 3, tubelet, patch, patch}, Init::lecun);
    patches_ = {projection, weights.take(layout.patches + ".bias", {width}, Init::zeros)};
    const std::int64_t heads = attention_heads(weights, width);
    for (std::int64_t i = 0; i < depth; ++i) {
      const std::string name = fmt::format("{}{}.", layout.blocks, i);
      TransformerBlock& block = blocks_.emplace_back(TransformerBlock{
          .heads = heads,
          .attention_norm = LayerNorm::take(weights, name + layout.attention_norm, width, epsilon),
          .projection = Linear::take(weights, name + layout.projection, width, width),
          .mlp_norm = LayerNorm::take(weights, name + layout.mlp_norm, width, epsilon),
          .expand = Linear::take(weights, name + layout.expand, hidden, width),
          .contract = Linear::take(weights, name + layout.contract, width, hidden)});
      if (by_authors) {
        block.qkv_weights = {
            weights.take(name + layout.attention + ".qkv.weight", {3 * width, width}, Init::lecun)};
        block.take_query_and_value_biases(weights, name + layout.attention, width);
      } else {
        block.take_separate_qkv(weights, name + layout.attention, width);
      }
    }
    take_pooling(weights, width, epsilon, layout.pooled_epsilon);

    view_.frames = static_cast<int>(weights.config().integer_or("num_frames", 16, 1, 4096));
    if (const Setting* size = weights.config().find("image_size")) view_.crop = read_size(*size);
    view_.short_side = std::max(view_.crop.height, view_.crop.width);
  }

  View default_view() const override { return view_; }
  int smallest_crop() const override { return static_cast<int>(patches_.patch()); }

  void prepare(const at::TensorOptions& options) override {
    patches_.prepare(options);
    for (TransformerBlock& block : blocks_) block.prepare(options);
    norm_.prepare(options.dtype(at::kFloat));
  }

  Features forward(const at::Tensor& clips) const override {
    const at::Tensor grid = patches_(clips);
    at::Tensor x = grid.flatten(1, 3);
    x.add_(positions_.get({x.size(1)}, [&] { return sinusoid_table(x.size(1), x.size(2)).to(x.options()); }));
    for (std::size_t i = 0; i + 1 < blocks_.size(); ++i) x = blocks_[i](x);
    if (mean_pooling_) {
      const at::Tensor steps = blocks_.back().means(x, grid.size(1));
      return {.pooled = norm_(steps.mean(1)), .steps = norm_(steps)};
    }
    x = blocks_.back()(x);
    return {.pooled = norm_(x.select(1, 0)),
            .steps = norm_(x.unflatten(1, {grid.size(1), -1}).mean(2, false, at::kFloat))};
  }

 private:
  // As for finetuning, a pretrained encoder's last norm gives way to a fresh one after the mean.
  // Only a classifier that was trained on the first token keeps it.
  void take_pooling(Parameters& weights, std::int64_t width, double epsilon, double pooled_epsilon) {
    const std::string pooled_norm = weights.beside("fc_norm");
    const bool classifies = weights.has(weights.beside("classifier") + ".weight");
    mean_pooling_ = weights.flag("use_mean_pooling", !weights.has("layernorm.weight")) || !classifies;
    if (!mean_pooling_) {
      norm_ = LayerNorm::take(weights, "layernorm", width, epsilon);
    } else if (classifies || weights.has(pooled_norm + ".weight") || weights.has(pooled_norm + ".bias")) {
      norm_ = LayerNorm::take(weights, pooled_norm, width, pooled_epsilon);
    } else {
      norm_ = {.weight = at::ones({width}), .bias = at::zeros({width}), .epsilon = pooled_epsilon};
    }
  }

  PatchEmbedding patches_;
  PositionTables positions_;
  std::vector<TransformerBlock> blocks_;
  LayerNorm norm_;
  bool mean_pooling_ = true;
  View view_ = View::videomae();
};

}  // namespace

Architecture videomae_architecture() {
  return {.name = "videomae",
          .anchors = {"encoder.layer.0.layernorm_before.weight", "encoder.layer.0.layernorm_after.weight",
                      "blocks.0.attn.q_bias", "blocks.0.attn.v_bias"},
          .config_keys = {"hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
                          "patch_size", "tubelet_size", "image_size", "num_frames", "layer_norm_eps",
                          "hidden_act", "qkv_bias", "qv_bias", "use_mean_pooling"},
          .unused = {"classifier.", "head.", "layernorm.", "norm.", "decoder.", "encoder_to_decoder.",
                     "mask_token"},
          .sizes = {{"videomae_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                    {"videomae_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {"videomae_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                    {"videomae_huge", "hidden_size = 1280\nnum_hidden_layers = 32"}},
          .build = [](Parameters& weights) -> std::unique_ptr<Backbone> {
            return std::make_unique<VideoMae>(weights);
          }};
}

}  // namespace reelmark
