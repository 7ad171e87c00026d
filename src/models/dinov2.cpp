// DINOv2, with the keys and the position rule of transformers. It sees one frame at a time.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "architecture.hpp"
#include "transformer.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;

TransformerBlock take_block(Parameters& weights, const std::string& name, std::int64_t width,
                            double epsilon) {
  const bool swiglu = weights.flag("use_swiglu_ffn", weights.has("encoder.layer.0.mlp.weights_in.weight"));
  const std::string expand = name + (swiglu ? "mlp.weights_in" : "mlp.fc1");
  const std::string contract = name + (swiglu ? "mlp.weights_out" : "mlp.fc2");
  auto hidden = static_cast<std::int64_t>(static_cast<double>(width) *
                                          weights.config().number_or("mlp_ratio", 4, 1, 64));
  if (swiglu) hidden = (hidden * 2 / 3 + 7) / 8 * 16;  // Two halves, each a multiple of 8.
  if (weights.config().find("mlp_ratio") == nullptr) {
    hidden = weights.measure(
        {{expand + ".weight", 0}, {expand + ".bias", 0}, {swiglu ? "" : contract + ".weight", 1}}, hidden);
  } else {
    weights.number("mlp_ratio", 4);
  }
  TransformerBlock block{.heads = attention_heads(weights, width),
                         .attention_norm = LayerNorm::take(weights, name + "norm1", width, epsilon),
                         .projection = Linear::take(weights, name + "attention.output.dense", width, width),
                         .attention_scale = weights.take(name + "layer_scale1.lambda1", {width}, Init::ones),
                         .mlp_norm = LayerNorm::take(weights, name + "norm2", width, epsilon),
                         .expand = Linear::take(weights, expand, hidden, width),
                         .contract = Linear::take(weights, contract, width, swiglu ? hidden / 2 : hidden),
                         .mlp_scale = weights.take(name + "layer_scale2.lambda1", {width}, Init::ones),
                         .swiglu = swiglu};
  block.take_separate_qkv(weights, name + "attention.attention", width);
  return block;
}

class Dinov2 final : public Backbone {
 public:
  explicit Dinov2(Parameters& weights) {
    const std::string kernel = "embeddings.patch_embeddings.projection.weight";
    const std::string table = "embeddings.position_embeddings";
    const std::int64_t width =
        weights.size("hidden_size", weights.measure({{kernel, 0}, {table, 2}, {"layernorm.weight", 0}}, 768));
    const std::int64_t patch = weights.size("patch_size", weights.measure({{kernel, 2}}, 14));
    const std::int64_t stored_side = std::llround(std::sqrt(weights.measure({{table, 1}}, 1 + 37 * 37) - 1));
    side_ = std::max<std::int64_t>(1, weights.size("image_size", stored_side * patch) / patch);
    const std::int64_t depth = weights.size("num_hidden_layers", weights.count("encoder.layer.", 12));
    const double epsilon = weights.number("layer_norm_eps", 1e-6);

    const at::Tensor projection = weights.take(kernel, {width, 3, patch, patch}, Init::lecun);
    patches_ = {projection.unsqueeze(2),
                weights.take("embeddings.patch_embeddings.projection.bias", {width}, Init::zeros)};
    class_token_ = weights.take("embeddings.cls_token", {1, 1, width}, Init::lecun);
    table_ = weights.take(table, {1, 1 + side_ * side_, width}, Init::lecun);
    for (std::int64_t i = 0; i < depth; ++i) {
      blocks_.push_back(take_block(weights, fmt::format("encoder.layer.{}.", i), width, epsilon));
    }
    norm_ = LayerNorm::take(weights, "layernorm", width, epsilon);
  }

  View default_view() const override { return {}; }
  int smallest_crop() const override { return static_cast<int>(patches_.patch()); }

  void prepare(const at::TensorOptions& options) override {
    patches_.prepare(options);
    table_ = table_.to(at::kFloat, false, true);
    class_token_ = (class_token_.to(at::kFloat) + table_.slice(1, 0, 1)).to(options);
    for (TransformerBlock& block : blocks_) block.prepare(options, &block == &blocks_.back());
    norm_.prepare(options.dtype(at::kFloat));
  }

  Features forward(const at::Tensor& clips) const override {
    const at::Tensor grid = patches_(clips).flatten(0, 1);
    const std::int64_t rows = grid.size(1);
    const std::int64_t columns = grid.size(2);
    grid.add_(
        positions_.get({rows, columns}, [&] { return resized_table(rows, columns).to(grid.options()); }));
    at::Tensor x = at::cat({class_token_.expand({grid.size(0), 1, -1}), grid.flatten(1, 2)}, 1);
    for (const TransformerBlock& block : blocks_)
      x = &block == &blocks_.back() ? block.first_token(x) : block(x);
    const at::Tensor steps = norm_(x).view({clips.size(0), clips.size(1), -1});
    return {.pooled = steps.mean(1), .steps = steps};
  }

 private:
  at::Tensor resized_table(std::int64_t rows, std::int64_t columns) const {
    const at::Tensor stored = table_.slice(1, 1).unflatten(1, {side_, side_}).permute({0, 3, 1, 2});
    return at::upsample_bicubic2d(stored, {rows, columns}, false).permute({0, 2, 3, 1}).contiguous();
  }

  PatchEmbedding patches_;
  at::Tensor class_token_;
  at::Tensor table_;
  std::int64_t side_ = 0;
  PositionTables positions_;
  std::vector<TransformerBlock> blocks_;
  LayerNorm norm_;
};

}  // namespace

Architecture dinov2_architecture() {
  return {
      .name = "dinov2",
      .anchors = {"encoder.layer.0.layer_scale1.lambda1", "encoder.layer.0.layer_scale2.lambda1"},
      .config_keys = {"hidden_size", "num_hidden_layers", "num_attention_heads", "mlp_ratio", "patch_size",
                      "image_size", "layer_norm_eps", "hidden_act", "qkv_bias", "use_swiglu_ffn"},
      .unused = {"classifier.", "embeddings.mask_token"},
      .sizes = {{"dinov2_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                {"dinov2_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                {"dinov2_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                {"dinov2_giant", "hidden_size = 1536\nnum_hidden_layers = 40\nuse_swiglu_ffn = true"}},
      .build = [](Parameters& weights) -> std::unique_ptr<Backbone> {
        return std::make_unique<Dinov2>(weights);
      }};
}

}  // namespace reelmark
