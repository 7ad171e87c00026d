#include "vit.hpp"

#include <ATen/ATen.h>

namespace reelmark {
namespace {

class FrozenVit final : public VideoNetwork {
 public:
  explicit FrozenVit(Vit vit) : vit_(std::move(vit)) {}

  View default_view() const override { return vit_.view; }
  int smallest_crop() const override { return static_cast<int>(vit_.sizes.patch); }
  std::unique_ptr<Tunable> tunable(const TuningStart& start) const override {
    return tunable_vit(vit_, start);
  }

  Model::Cost cost(const View& view) const override {
    const VitSizes& sizes = vit_.sizes;
    const TokenGrid grid{.time = (view.frames + sizes.tubelet - 1) / sizes.tubelet,
                         .rows = view.crop.height / sizes.patch,
                         .columns = view.crop.width / sizes.patch};
    const auto tokens = static_cast<double>(grid.count() + first_patch());
    const auto width = static_cast<double>(sizes.width);
    const double block = tokens * width * (4 * width + 2 * static_cast<double>(sizes.hidden) + 2 * tokens);
    const auto embedding = static_cast<double>(grid.count() * vit_.kernel.numel());
    return {.width = sizes.width,
            .steps = grid.time,
            .flops = 2 * (embedding + static_cast<double>(sizes.depth) * block)};
  }

  void prepare(const at::TensorOptions& options) override {
    patches_ = {std::exchange(vit_.kernel, {}),
                vit_.kernel_bias.defined() ? vit_.kernel_bias : at::zeros({vit_.sizes.width})};
    patches_.prepare(options);
    const at::TensorOptions single = options.dtype(at::kFloat);
    for (at::Tensor* part : {&vit_.class_token, &vit_.space_table, &vit_.time_table}) {
      if (part->defined()) *part = ops::placed(*part, single);
    }
    if (vit_.first_norm) vit_.first_norm->prepare(options);
    vit_.last_norm.prepare(single);
    for (TransformerBlock& block : vit_.blocks) block.prepare(options);
  }

  Features forward(const at::Tensor& clips) const override {
    const at::Tensor patches = patches_(clips);
    const TokenGrid grid{.time = patches.size(1), .rows = patches.size(2), .columns = patches.size(3)};
    at::Tensor x = patches.flatten(1, 3);
    x.add_(positions_.get({grid.time, grid.rows, grid.columns}, [&] { return table(grid).to(x.options()); }));
    x = with_class_token(x, vit_.class_token, vit_.space_table);
    if (vit_.first_norm) x = (*vit_.first_norm)(x);
    for (std::size_t i = 0; i + 1 < vit_.blocks.size(); ++i) x = vit_.blocks[i](x);
    const LayerNorm& norm = vit_.last_norm;
    if (vit_.mean_pooling) {
      const at::Tensor steps = vit_.blocks.back().means(x, grid.time, first_patch());
      return {.pooled = norm(steps.mean(1)), .steps = norm(steps)};
    }
    x = vit_.blocks.back()(x);
    return {
        .pooled = norm(x.select(1, 0)),
        .steps = norm(x.slice(1, first_patch()).unflatten(1, {grid.time, -1}).mean(2, false, at::kFloat))};
  }

 private:
  std::int64_t first_patch() const { return vit_.class_token.defined() ? 1 : 0; }

  at::Tensor table(TokenGrid grid) const {
    return vit_.fixed_table ? vit_.fixed_table(grid, vit_.sizes.width)
                            : learned_table(grid, vit_.space_table, vit_.time_table);
  }

  Vit vit_;
  PatchEmbedding patches_;
  PositionTables positions_;
};

}  // namespace

void Vit::take_sizes(Parameters& weights, const VitKeys& keys, std::int64_t tubelet, double epsilon) {
  const std::string kernel_name = keys.patches + ".weight";
  const std::string first = keys.block(0);
  sizes.width = weights.size("hidden_size", weights.measure({{kernel_name, 0},
                                                             {keys.patches + ".bias", 0},
                                                             {first + keys.mlp_norm + ".weight", 0},
                                                             {first + keys.mlp_norm + ".bias", 0}},
                                                            768));
  sizes.hidden = weights.size("intermediate_size", weights.measure({{first + keys.expand + ".weight", 0},
                                                                    {first + keys.expand + ".bias", 0},
                                                                    {first + keys.contract + ".weight", 1}},
                                                                   4 * sizes.width));
  const at::Tensor stored = weights.stored(kernel_name);
  if (stored.defined() && stored.dim() == 5) tubelet = weights.measure({{kernel_name, 2}}, tubelet);
  sizes.tubelet = weights.size("tubelet_size", tubelet);
  sizes.patch = weights.size("patch_size", weights.measure({{kernel_name, 3}}, 16));
  sizes.depth = weights.size("num_hidden_layers", weights.count(keys.blocks, 12));
  sizes.epsilon = weights.number("layer_norm_eps", epsilon);
}

TransformerBlock& Vit::take_block(Parameters& weights, const VitKeys& keys) {
  const std::string name = keys.block(std::ssize(blocks));
  const std::int64_t width = sizes.width;
  return blocks.emplace_back(TransformerBlock{
      .heads = sizes.heads,
      .attention_norm = LayerNorm::take(weights, name + keys.attention_norm, width, sizes.epsilon),
      .projection = Linear::take(weights, name + keys.projection, width, width),
      .mlp_norm = LayerNorm::take(weights, name + keys.mlp_norm, width, sizes.epsilon),
      .expand = Linear::take(weights, name + keys.expand, sizes.hidden, width),
      .contract = Linear::take(weights, name + keys.contract, width, sizes.hidden)});
}

void Vit::take_view(const Setting& config, std::int64_t frames, int side) {
  view.frames = static_cast<int>(config.integer_or("num_frames", frames, 1, 4096));
  const Setting* size = config.find("image_size");
  view.crop = size != nullptr ? read_size(*size) : Size{.height = side, .width = side};
  view.short_side = std::max(view.crop.height, view.crop.width);
}

at::Tensor with_class_token(const at::Tensor& tokens, const at::Tensor& class_token,
                            const at::Tensor& space_table) {
  if (!class_token.defined()) return tokens;
  const at::Tensor first = space_table.defined() ? class_token + space_table.select(0, 0) : class_token;
  return at::cat({first.to(tokens.scalar_type()).expand({tokens.size(0), 1, -1}), tokens}, 1);
}

std::unique_ptr<VideoNetwork> frozen_vit(Vit vit) { return std::make_unique<FrozenVit>(std::move(vit)); }

}  // namespace reelmark
