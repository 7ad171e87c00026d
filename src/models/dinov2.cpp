// DINOv2, with the keys of transformers or of its authors. It sees one frame at a time.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "architecture.hpp"
#include "transformer.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;

struct Keys {
  std::string patches;
  std::string class_token;
  std::string table;
  std::string blocks;
  std::string projection;
  std::string attention_scale;
  std::string mlp_scale;
  std::string swiglu_expand;
  std::string swiglu_contract;
  std::string norm;
};

const Keys transformers_layout = {.patches = "embeddings.patch_embeddings.projection",
                                  .class_token = "embeddings.cls_token",
                                  .table = "embeddings.position_embeddings",
                                  .blocks = "encoder.layer.",
                                  .projection = "attention.output.dense",
                                  .attention_scale = "layer_scale1.lambda1",
                                  .mlp_scale = "layer_scale2.lambda1",
                                  .swiglu_expand = "mlp.weights_in",
                                  .swiglu_contract = "mlp.weights_out",
                                  .norm = "layernorm"};

const Keys authors_layout = {.patches = "patch_embed.proj",
                             .class_token = "cls_token",
                             .table = "pos_embed",
                             .blocks = "blocks.",
                             .projection = "attn.proj",
                             .attention_scale = "ls1.gamma",
                             .mlp_scale = "ls2.gamma",
                             .swiglu_expand = "mlp.w12",
                             .swiglu_contract = "mlp.w3",
                             .norm = "norm"};

TransformerBlock take_block(Parameters& weights, const Keys& layout, std::int64_t index, std::int64_t width,
                            double epsilon) {
  const std::string name = fmt::format("{}{}.", layout.blocks, index);
  const bool swiglu =
      weights.flag("use_swiglu_ffn", weights.has(layout.blocks + "0." + layout.swiglu_expand + ".weight"));
  const std::string expand = name + (swiglu ? layout.swiglu_expand : "mlp.fc1");
  const std::string contract = name + (swiglu ? layout.swiglu_contract : "mlp.fc2");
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
                         .projection = Linear::take(weights, name + layout.projection, width, width),
                         .attention_scale = weights.take(name + layout.attention_scale, {width}, Init::ones),
                         .mlp_norm = LayerNorm::take(weights, name + "norm2", width, epsilon),
                         .expand = Linear::take(weights, expand, hidden, width),
                         .contract = Linear::take(weights, contract, width, swiglu ? hidden / 2 : hidden),
                         .mlp_scale = weights.take(name + layout.mlp_scale, {width}, Init::ones),
                         .swiglu = swiglu};
  if (&layout == &authors_layout) {
    block.qkv_weights = {weights.take(name + "attn.qkv.weight", {3 * width, width}, Init::lecun)};
    block.qkv_biases = {weights.flag("qkv_bias", true)
                            ? weights.take(name + "attn.qkv.bias", {3 * width}, Init::zeros)
                            : at::zeros({3 * width})};
  } else {
    block.take_separate_qkv(weights, name + "attention.attention", width);
  }
  return block;
}

class Transformer {
 public:
  enum class Output : std::uint8_t { class_token, patch_tokens };

  Transformer(Parameters& weights, Output output) : output_(output) {
    const bool by_authors = weights.has("blocks.0.norm1.weight") || weights.has("patch_embed.proj.weight");
    const Keys& layout = by_authors ? authors_layout : transformers_layout;
    if (by_authors) weights.refuse("register_tokens", "DINOv2 with register tokens");
    // What is built on patch tokens was trained on the authors' network, however its weights are stored now.
    authors_positions_ = by_authors || output == Output::patch_tokens;

    const std::string kernel = layout.patches + ".weight";
    width_ = weights.size(
        "hidden_size", weights.measure({{kernel, 0}, {layout.table, 2}, {layout.norm + ".weight", 0}}, 768));
    const std::int64_t patch = weights.size("patch_size", weights.measure({{kernel, 2}}, 14));
    const std::int64_t stored_side =
        std::llround(std::sqrt(weights.measure({{layout.table, 1}}, 1 + 37 * 37) - 1));
    side_ = std::max<std::int64_t>(1, weights.size("image_size", stored_side * patch) / patch);
    const std::int64_t depth = weights.size("num_hidden_layers", weights.count(layout.blocks, 12));
    const double epsilon = weights.number("layer_norm_eps", 1e-6);

    const at::Tensor projection = weights.take(kernel, {width_, 3, patch, patch}, Init::lecun);
    patches_ = {projection.unsqueeze(2), weights.take(layout.patches + ".bias", {width_}, Init::zeros)};
    class_token_ = weights.take(layout.class_token, {1, 1, width_}, Init::lecun);
    table_ = weights.take(layout.table, {1, 1 + side_ * side_, width_}, Init::lecun);
    for (std::int64_t i = 0; i < depth; ++i)
      blocks_.push_back(take_block(weights, layout, i, width_, epsilon));
    norm_ = LayerNorm::take(weights, layout.norm, width_, epsilon);
  }

  std::int64_t patch() const { return patches_.patch(); }
  std::int64_t width() const { return width_; }

  // With every token through every block. Only before prepare().
  std::function<double(Size)> flops() const {
    const std::int64_t side = patch();
    const auto per_patch = static_cast<double>(3 * side * side * width_);
    double per_token = 0;
    double per_pair = 0;
    for (const TransformerBlock& block : blocks_) {
      per_token += static_cast<double>(4 * width_ * width_ + block.expand.weight.numel() +
                                       block.contract.weight.numel());
      per_pair += static_cast<double>(2 * width_);
    }
    return [=](Size frame) {
      const std::int64_t count = (frame.height / side) * (frame.width / side);
      const auto patches = static_cast<double>(count);
      const double tokens = patches + 1;
      return 2 * (patches * per_patch + tokens * per_token + tokens * tokens * per_pair);
    };
  }

  void prepare(const at::TensorOptions& options) {
    patches_.prepare(options);
    table_ = table_.to(at::kFloat, false, true);
    class_token_ = (class_token_.to(at::kFloat) + table_.slice(1, 0, 1)).to(options);
    for (TransformerBlock& block : blocks_) block.prepare(options, gives_first_only(block));
    norm_.prepare(options.dtype(at::kFloat));
  }

  // From [batch, frames, height, width, 3] to [batch * frames, 1, D] or [batch * frames, rows, columns, D].
  at::Tensor operator()(const at::Tensor& clips) const {
    const at::Tensor grid = patches_(clips).flatten(0, 1);
    const std::int64_t rows = grid.size(1);
    const std::int64_t columns = grid.size(2);
    grid.add_(
        positions_.get({rows, columns}, [&] { return resized_table(rows, columns).to(grid.options()); }));
    at::Tensor x = at::cat({class_token_.expand({grid.size(0), 1, -1}), grid.flatten(1, 2)}, 1);
    for (const TransformerBlock& block : blocks_)
      x = gives_first_only(block) ? block.first_token(x) : block(x);
    return output_ == Output::class_token ? norm_(x) : norm_(x.slice(1, 1)).unflatten(1, {rows, columns});
  }

 private:
  bool gives_first_only(const TransformerBlock& block) const {
    return output_ == Output::class_token && &block == &blocks_.back();
  }

  // The authors ask for a tenth of a cell more than the grid, which moves every sample a little.
  at::Tensor resized_table(std::int64_t rows, std::int64_t columns) const {
    const auto scale = [&](std::int64_t cells) -> std::optional<double> {
      if (!authors_positions_ || (rows == side_ && columns == side_)) return std::nullopt;
      return (static_cast<double>(cells) + 0.1) / static_cast<double>(side_);
    };
    const at::Tensor stored = table_.slice(1, 1).unflatten(1, {side_, side_}).permute({0, 3, 1, 2});
    return at::upsample_bicubic2d(stored, {rows, columns}, false, scale(rows), scale(columns))
        .permute({0, 2, 3, 1})
        .contiguous();
  }

  Output output_;
  bool authors_positions_ = false;
  PatchEmbedding patches_;
  at::Tensor class_token_;
  at::Tensor table_;
  std::int64_t width_ = 0;
  std::int64_t side_ = 0;
  PositionTables positions_;
  std::vector<TransformerBlock> blocks_;
  LayerNorm norm_;
};

class Dinov2 final : public VideoNetwork {
 public:
  explicit Dinov2(Parameters& weights) : transformer_(weights, Transformer::Output::class_token) {}

  View default_view() const override { return {}; }
  int smallest_crop() const override { return static_cast<int>(transformer_.patch()); }
  void prepare(const at::TensorOptions& options) override { transformer_.prepare(options); }

  Model::Cost cost(const View& view) const override {
    return {.width = transformer_.width(),
            .steps = view.frames,
            .flops = view.frames * transformer_.flops()(view.crop)};
  }

  Features forward(const at::Tensor& clips) const override {
    const at::Tensor steps = transformer_(clips).view({clips.size(0), clips.size(1), -1});
    return {.pooled = steps.mean(1), .steps = steps};
  }

 private:
  Transformer transformer_;
};

class Dinov2Patches final : public PatchNetwork {
 public:
  explicit Dinov2Patches(Parameters& weights) : transformer_(weights, Transformer::Output::patch_tokens) {}

  Model::PatchShape shape() const override {
    return {.patch = transformer_.patch(), .width = transformer_.width()};
  }
  std::function<double(Size)> flops() const override { return transformer_.flops(); }
  void prepare(const at::TensorOptions& options) override { transformer_.prepare(options); }
  at::Tensor operator()(const at::Tensor& frames) const override { return transformer_(frames.unsqueeze(1)); }

 private:
  Transformer transformer_;
};

}  // namespace

Architecture dinov2_architecture() {
  return {
      .name = "dinov2",
      .anchors = {"encoder.layer.0.layer_scale1.lambda1", "encoder.layer.0.layer_scale2.lambda1",
                  "blocks.0.ls1.gamma", "blocks.0.ls2.gamma"},
      .config_keys = {"hidden_size", "num_hidden_layers", "num_attention_heads", "mlp_ratio", "patch_size",
                      "image_size", "layer_norm_eps", "hidden_act", "qkv_bias", "use_swiglu_ffn"},
      .unused = {"classifier.", "embeddings.mask_token", "head.", "mask_token"},
      .sizes = {{"dinov2_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                {"dinov2_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                {"dinov2_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                {"dinov2_giant", "hidden_size = 1536\nnum_hidden_layers = 40\nuse_swiglu_ffn = true"}},
      .layouts = {{.name = "dinov2"}},
      .build = [](Parameters& weights) -> std::unique_ptr<VideoNetwork> {
        return std::make_unique<Dinov2>(weights);
      },
      .build_patches = [](Parameters& weights) -> std::unique_ptr<PatchNetwork> {
        return std::make_unique<Dinov2Patches>(weights);
      }};
}

}  // namespace reelmark
