#include "vit_builder.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace reelmark {

void VitBuilder::read_sizes(std::int64_t tubelet, double epsilon) {
  nn::WeightReader& reader = *reader_;
  const std::string kernel = keys.patches + ".weight";
  const std::string first = keys.blocks + "0.";
  const BlockKeys& block = keys.block;
  sizes.width = reader.size("hidden_size", reader.measure({{kernel, 0},
                                                           {keys.patches + ".bias", 0},
                                                           {first + block.mlp_norm + ".weight", 0},
                                                           {first + block.mlp_norm + ".bias", 0}},
                                                          768));
  sizes.hidden = reader.size("intermediate_size", reader.measure({{first + block.expand + ".weight", 0},
                                                                  {first + block.expand + ".bias", 0},
                                                                  {first + block.contract + ".weight", 1}},
                                                                 4 * sizes.width));
  const at::Tensor stored = reader.stored(kernel);
  if (stored.defined() && stored.dim() == 5) tubelet = reader.measure({{kernel, 2}}, tubelet);
  vit.tubelet = reader.size("tubelet_size", tubelet);
  vit.patch = reader.size("patch_size", reader.measure({{kernel, 3}}, 16));
  depth = reader.size("num_hidden_layers", reader.count(keys.blocks, 12));
  sizes.epsilon = reader.number("layer_norm_eps", epsilon);
}

void VitBuilder::read_heads(const Names& activations) {
  const Setting& config = reader_->config();
  const std::int64_t width = sizes.width;
  if (config.find("num_attention_heads") == nullptr && width % 64 != 0) {
    config.reject(fmt::format(
        "a width of {} does not tell the number of heads; set config.num_attention_heads", width));
  }
  // Every published size has 64 channels a head, except ViT-H.
  sizes.heads = reader_->size("num_attention_heads", width == 1280 ? 16 : width / 64);
  if (width % sizes.heads != 0)
    config.reject(fmt::format("{} heads do not divide a width of {}", sizes.heads, width));
  config.choice_or("hidden_act", activations.front(), activations);
}

void VitBuilder::read_qkv_bias() {
  if (!reader_->flag("qkv_bias", true)) names.block.qkv_biases = keys.block.qkv_biases = Names();
}

void VitBuilder::add_patches(const at::Tensor& kernel, bool has_bias) {
  // VideoMAE leaves this convolution as PyTorch starts it.
  const double fan_in = static_cast<double>(kernel.numel()) / static_cast<double>(sizes.width);
  const nn::Init init = nn::Init::uniform(1 / std::sqrt(fan_in));
  vit.patches = {.weight = names.patches + ".weight"};
  network_.weights.add({.name = vit.patches.weight, .pieces = {kernel}, .init = init});
  if (has_bias) {
    vit.patches.biases = {layers_.vector({names.patches + ".bias", keys.patches + ".bias"}, {sizes.width},
                                         nn::Fill::zeros, init)};
  }
  network_.weights.pack(vit.patches);
}

void VitBuilder::take_tubelet_patches() {
  add_patches(reader_->take(keys.patches + ".weight", {sizes.width, 3, vit.tubelet, vit.patch, vit.patch},
                            nn::Fill::lecun),
              /*has_bias=*/true);
}

void VitBuilder::take_blocks() {
  for (std::int64_t i = 0; i < depth; ++i) {
    ++layers_.layer;
    vit.blocks.push_back(
        layers_.block({fmt::format("{}{}.", names.blocks, i), fmt::format("{}{}.", keys.blocks, i)},
                      names.block, keys.block, sizes));
  }
  ++layers_.layer;
}

NetworkDefinition VitBuilder::finish(const View& view, Json saved_config) {
  vit.width = sizes.width;
  vit.token_weights = depth * sizes.width * (4 * sizes.width + sizes.hidden + sizes.activated());
  if (vit.pooling == Vit::Pooling::first_token) network_.weights.keep(vit.blocks.back().attention.qkv);
  network_.view = view;
  network_.smallest_crop = static_cast<int>(vit.patch);
  network_.width = sizes.width;
  network_.depth = static_cast<int>(depth);
  network_.saved_config = std::move(saved_config);
  network_.backbone = vit_backbone(std::move(vit));
  return std::move(network_);
}

View videomae_view(const Setting& config, std::int64_t frames, int side) {
  View view = View::videomae();
  view.frames = static_cast<int>(config.integer_or("num_frames", frames, 1, 4096));
  const Setting* size = config.find("image_size");
  view.crop = size != nullptr ? read_size(*size) : Size{.height = side, .width = side};
  view.short_side = std::max(view.crop.height, view.crop.width);
  return view;
}

}  // namespace reelmark
