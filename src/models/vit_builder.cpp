#include "models/vit_builder.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace reelmark::models {
namespace {

constexpr const char* image_size_help =
    "The network was trained on frames of this size in pixels, which sizes a learned or resampled position "
    "table and, except for DINOv2 and its successors, the default view's crop.";

bool is_square(std::int64_t count) {
  const std::int64_t side = std::llround(std::sqrt(std::max<std::int64_t>(0, count)));
  return side * side == count;
}

}  // namespace

void VitBuilder::read_widths() {
  nn::WeightReader& reader = *reader_;
  const std::string kernel = keys.patches + ".weight";
  const std::string first = keys.blocks + "0.";
  const BlockKeys& block = keys.block;
  read_width({{kernel, 0},
              {keys.patches + ".bias", 0},
              {first + block.mlp_norm + ".weight", 0},
              {first + block.mlp_norm + ".bias", 0}});
  const std::int64_t hidden = reader.measure({{first + block.expand + ".weight", 0},
                                              {first + block.expand + ".bias", 0},
                                              {first + block.contract + ".weight", 1}},
                                             4 * sizes.width);
  sizes.hidden = reader.size("intermediate_size", hidden, "Each block's MLP has this many hidden channels.");
}

void VitBuilder::read_image_sizes(std::int64_t patch, double epsilon) {
  vit.per_frame = true;
  read_widths();
  read_patch(reader_->measure({{keys.patches + ".weight", 3}}, patch));
  read_depth_and_epsilon(epsilon);
}

void VitBuilder::read_sizes(std::int64_t tubelet, double epsilon, std::int64_t patch) {
  nn::WeightReader& reader = *reader_;
  const std::string kernel = keys.patches + ".weight";
  read_widths();
  const at::Tensor stored = reader.stored(kernel);
  if (stored.defined() && stored.dim() == 5) tubelet = reader.measure({{kernel, 2}}, tubelet);
  vit.tubelet = reader.size("tubelet_size", tubelet, "A token covers this many frames.");
  read_patch(reader.measure({{kernel, 3}}, patch));
  read_depth_and_epsilon(epsilon);
}

void VitBuilder::read_width(const std::vector<nn::WeightReader::Axis>& axes) {
  sizes.width = reader_->size("hidden_size", reader_->measure(axes, 768), "A token has this many channels.");
}

void VitBuilder::read_patch(std::int64_t fallback) {
  vit.patch = reader_->size("patch_size", fallback, "A token covers a square of this many pixels a side.");
}

void VitBuilder::read_depth_and_epsilon(double epsilon) {
  depth = reader_->size("num_hidden_layers", reader_->count(keys.blocks, 12),
                        "The transformer has this many blocks.");
  sizes.epsilon =
      reader_->config().number("layer_norm_eps", epsilon, {0, 64}, "Layer norms add this to the variance.");
}

std::int64_t VitBuilder::read_table_side(std::int64_t fallback) {
  return std::max<std::int64_t>(1, reader_->size("image_size", fallback, image_size_help) / vit.patch);
}

std::int64_t VitBuilder::read_square_table_side(std::int64_t prefix_rows, std::int64_t fallback) {
  const std::int64_t side = fallback / vit.patch;
  const std::int64_t rows =
      reader_->measure({{keys.table, keys.has_batch_axis ? 1 : 0}}, prefix_rows + side * side);
  vit.prefix_rows = is_square(rows) && !is_square(rows - prefix_rows) ? 0 : prefix_rows;
  return read_table_side(std::llround(std::sqrt(std::max<std::int64_t>(0, rows - vit.prefix_rows))) *
                         vit.patch);
}

TokenGrid VitBuilder::read_table_grid(std::int64_t prefix_rows, std::int64_t pixels, std::int64_t steps) {
  const std::int64_t side = read_table_side(pixels);
  const std::int64_t cells =
      reader_->measure({{keys.table, 1}}, prefix_rows + steps * side * side) - prefix_rows;
  if (cells < 1 || cells % (side * side) != 0) {
    reader_->config().table().reject(
        fmt::format("a position table for {} patches does not fit frames of {} by {}; set config.image_size",
                    cells, side, side));
  }
  vit.prefix_rows = prefix_rows;
  return {.time = cells / (side * side), .rows = side, .columns = side};
}

void VitBuilder::read_heads(const std::map<std::int64_t, std::int64_t>& wide,
                            std::optional<std::int64_t> saved) {
  const Setting& config = reader_->config().table();
  const std::int64_t width = sizes.width;
  if (config.find("num_attention_heads") == nullptr && !saved) {
    const bool is_random = reader_->checkpoint() == nullptr;
    if (wide.contains(width)) {
      saved = wide.at(width);
    } else if (width % 64 == 0 && (width <= 1024 || is_random)) {
      saved = width == 1280 ? 16 : width / 64;
    } else {
      config.reject(fmt::format(
          "a width of {} does not tell the number of heads; set config.num_attention_heads", width));
    }
    if (!is_random) reader_->assume(counted(*saved, "attention head"));
  }
  sizes.heads = reader_->size("num_attention_heads", saved.value_or(1),
                              "Attention has this many heads, which the weights' shapes do not show.");
  if (sizes.heads < 1 || width % sizes.heads != 0)
    config.reject(fmt::format("{} heads do not divide a width of {}", sizes.heads, width));
}

std::int64_t VitBuilder::rotary_head_width(std::int64_t multiple) const {
  const std::int64_t width = sizes.width / sizes.heads;
  if (width % multiple != 0) {
    reader_->config().table().reject(fmt::format(
        "the rotary code needs heads with a multiple of {} channels, and these have {}", multiple, width));
  }
  return width;
}

void VitBuilder::read_activation(const Names& allowed) {
  const OptionInfo option{
      .key = "hidden_act",
      .help = "The MLPs use this activation, which the weights do not show.",
      .values = "`gelu`, `quick_gelu`, `gelu_pytorch_tanh` or `silu`, as far as the family has them",
      .fallback = allowed.front(),
      .choices = allowed};
  const Setting* stated = reader_->option(option);
  const std::string name = stated != nullptr ? stated->choice(allowed) : allowed.front();
  if (allowed.size() > 1) reader_->config().record(option.key, name);
  if (name == "quick_gelu") sizes.activation = nn::Activation::quick_gelu;
  if (name == "gelu_pytorch_tanh") sizes.activation = nn::Activation::gelu_tanh;
  if (name == "silu") sizes.activation = nn::Activation::swiglu;
}

bool VitBuilder::has_qkv_bias(bool fallback) {
  return reader_->config().flag("qkv_bias", fallback, "The query, key and value layers have biases.");
}

void VitBuilder::read_qkv_bias(bool fallback) {
  if (!has_qkv_bias(fallback)) names.block.qkv_biases = keys.block.qkv_biases = Names();
}

nn::Linear VitBuilder::patch_layer(const Alias& alias, const at::Tensor& kernel, bool has_bias) {
  // VideoMAE leaves this convolution as PyTorch starts it.
  const double fan_in = static_cast<double>(kernel.numel()) / static_cast<double>(sizes.width);
  const nn::Init init = nn::Init::uniform(1 / std::sqrt(fan_in));
  nn::Linear layer{.weight = alias.name + ".weight"};
  network_.weights.add({.name = layer.weight, .pieces = {kernel}, .init = init});
  if (has_bias)
    layer.biases = {
        layers_.vector({alias.name + ".bias", alias.key + ".bias"}, {sizes.width}, nn::Fill::zeros, init)};
  network_.weights.pack(layer);
  network_.weights.prefer_fp32(layer);  // It is 1 % of the work, and would be a fifth of the squared error.
  return layer;
}

void VitBuilder::add_patches(const at::Tensor& kernel, bool has_bias) {
  vit.patches = patch_layer({names.patches, keys.patches}, kernel, has_bias);
}

void VitBuilder::take_tubelet_patches() {
  add_patches(reader_->take(keys.patches + ".weight", {sizes.width, 3, vit.tubelet, vit.patch, vit.patch},
                            nn::Fill::lecun),
              /*has_bias=*/true);
}

void VitBuilder::take_image_patches(bool has_bias) {
  add_patches(
      reader_->take(keys.patches + ".weight", {sizes.width, 3, vit.patch, vit.patch}, nn::Fill::lecun),
      has_bias);
}

std::string VitBuilder::take_tokens(const Alias& alias, const std::vector<std::int64_t>& flat_shape) {
  const auto shape_in = [&](const VitKeys& codebase) {
    std::vector<std::int64_t> shape = flat_shape;
    if (codebase.has_batch_axis) shape.insert(shape.begin(), 3 - shape.size(), 1);
    return shape;
  };
  network_.weights.add(
      {.name = alias.name,
       .pieces = {reader_->take(alias.key, shape_in(keys), nn::Fill::lecun).view(shape_in(names))},
       .init = LayerReader::transformer_init,
       .role = nn::Weight::Role::vector});
  return alias.name;
}

void VitBuilder::take_class_token() {
  vit.class_token = take_tokens({names.class_token, keys.class_token}, {sizes.width});
}

void VitBuilder::take_registers(std::int64_t fallback) {
  if (reader_->checkpoint() != nullptr) fallback = reader_->measure({{keys.registers, 1}}, 0);
  vit.register_count = reader_->config().integer("num_register_tokens", fallback, {0, 1024},
                                                 "This many register tokens follow the class token.");
  if (vit.register_count > 0)
    vit.registers = take_tokens({names.registers, keys.registers}, {vit.register_count, sizes.width});
}

std::function<at::Tensor(const nn::Params&)> VitBuilder::take_table(std::int64_t cells) {
  vit.prefix_table = take_tokens({names.table, keys.table}, {vit.prefix_rows + cells, sizes.width});
  return [table = names.table, first = vit.prefix_rows](const nn::Params& params) {
    return params[table].flatten(0, -2).slice(0, first);
  };
}

void VitBuilder::take_square_table(std::int64_t side, Resampling how) {
  vit.learned_table = [cells = take_table(side * side), how](const nn::Params& params, TokenGrid grid) {
    return square_table(grid, cells(params), how);
  };
}

void VitBuilder::take_first_norm() {
  vit.first_norm = layers_.norm({names.first_norm, keys.first_norm}, sizes.width, sizes.epsilon);
}

void VitBuilder::take_last_norm() {
  vit.last_norm = layers_.norm({names.last_norm, keys.last_norm}, sizes.width, sizes.epsilon,
                               nn::Weight::Role::last_norm);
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
  if (vit.feature_width == 0) vit.feature_width = sizes.width;
  vit.token_weights = depth * sizes.width * (4 * sizes.width + sizes.hidden + sizes.activated());
  if (vit.has_first_token_shortcut()) {
    const nn::Block& last = vit.blocks.back();
    network_.weights.keep(last.attention.qkv);
    // Usually these see only the first token, so fp32 costs nothing.
    for (const nn::Linear* layer : {&last.attention.projection, &last.mlp.expand, &last.mlp.contract})
      network_.weights.prefer_fp32(*layer);
  }
  network_.view = view;
  network_.min_crop = static_cast<int>(vit.patch);
  network_.width = vit.feature_width;
  network_.depth = static_cast<int>(depth);
  network_.saved_config = std::move(saved_config);
  network_.backbone = vit_backbone(vit);
  return std::move(network_);
}

int read_view_frames(nn::WeightReader& reader, const std::string& key, std::int64_t fallback) {
  const Setting* stated = reader.option({.key = key,
                                         .help = "The default view has this many frames.",
                                         .values = "A whole number from 1 to 4096",
                                         .fallback = fallback});
  return static_cast<int>(stated != nullptr ? stated->integer(1, 4096) : fallback);
}

View videomae_view(nn::WeightReader& reader, std::int64_t frames, int side) {
  View view = View::videomae();
  view.frames = read_view_frames(reader, "num_frames", frames);
  const Setting* size = reader.option(
      {.key = "image_size", .help = image_size_help, .values = "A whole number from 1", .fallback = side});
  view.crop = size != nullptr ? read_size(*size) : Size{.height = side, .width = side};
  view.short_side = std::max(view.crop.height, view.crop.width);
  return view;
}

}  // namespace reelmark::models
