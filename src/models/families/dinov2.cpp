// DINOv2 with or without registers, with the keys of transformers, of its authors or of timm.
#include "models/families/codebases.hpp"
#include "models/heads.hpp"

namespace reelmark::models {
namespace {

struct DinoKeys {
  VitKeys vit;
  std::string swiglu_expand;
  std::string swiglu_contract;
};

DinoKeys dino_authors_keys() {
  return {.vit = {.block = {.attention_scale = "ls1.gamma", .mlp_scale = "ls2.gamma"},
                  .registers = "register_tokens"},
          .swiglu_expand = "mlp.w12",
          .swiglu_contract = "mlp.w3"};
}

DinoKeys dino_transformers_keys() {
  VitKeys keys = transformers_vit_keys();
  keys.block = {.qkv_weights = keys.block.qkv_weights,
                .qkv_biases = keys.block.qkv_biases,
                .projection = keys.block.projection,
                .attention_scale = "layer_scale1.lambda1",
                .mlp_scale = "layer_scale2.lambda1"};
  return {.vit = keys, .swiglu_expand = "mlp.weights_in", .swiglu_contract = "mlp.weights_out"};
}

// timm has the authors' keys, except for its registers and for a SwiGLU layer that is named like any MLP.
DinoKeys dino_authors_or_timm_keys(const nn::WeightReader& reader) {
  DinoKeys keys = dino_authors_keys();
  if (reader.has("reg_token")) keys.vit.registers = "reg_token";
  if (reader.measure({{"blocks.0.mlp.fc1.weight", 0}}, 1) ==
      2 * reader.measure({{"blocks.0.mlp.fc2.weight", 1}}, 0)) {
    keys.swiglu_expand = "mlp.fc1";
    keys.swiglu_contract = "mlp.fc2";
  }
  return keys;
}

bool has_dino_registers(const nn::WeightReader& reader) {
  return reader.has("register_tokens") || reader.has("reg_token") || reader.has("embeddings.register_tokens");
}

// DINOv3, InternVideo2 and many of timm's ViTs have LayerScale under the same keys.
bool is_any_dinov2(const nn::WeightReader& reader) {
  if (!reader.has("patch_embed.proj.weight")) return true;
  const TimmConfig timm(reader);
  const std::int64_t rows = reader.measure({{"pos_embed", 1}}, 0);
  const std::int64_t side = std::llround(std::sqrt(rows));
  // timm drops the class token's row from DeiT III's table, and from DINOv2's if it has registers.
  const bool lacks_class_row = side * side == rows && !has_dino_registers(reader);
  return kernel_axes(reader) == 4 && reader.has("cls_token") && reader.has("pos_embed") && !lacks_class_row &&
         !reader.has("fc_norm.weight") && timm.may_be("_dinov2") && timm.pooling != "avg";
}

void read_dino_mlp(nn::WeightReader& reader, const DinoKeys& names, const DinoKeys& keys,
                   VitBuilder& builder) {
  const std::string first = keys.vit.blocks + "0.";
  const bool swiglu =
      reader.config().flag("use_swiglu_ffn", reader.has(first + keys.swiglu_expand + ".weight"),
                           "The MLPs are SwiGLU layers, as in ViT-g.");
  const double ratio = reader.optional_number(
      "mlp_ratio", 4, {1, 64},
      "An MLP is this many times as wide as a token, or two thirds of that with SwiGLU.");
  std::int64_t& hidden = builder.sizes.hidden;
  hidden = static_cast<std::int64_t>(static_cast<double>(builder.sizes.width) * ratio);
  BlockKeys& block = builder.keys.block;
  if (swiglu) {
    hidden = (hidden * 2 / 3 + 7) / 8 * 16;  // Two halves, each a multiple of 8.
    builder.sizes.activation = nn::Activation::swiglu;
    builder.names.block.expand = names.swiglu_expand;
    builder.names.block.contract = names.swiglu_contract;
    block.expand = keys.swiglu_expand;
    block.contract = keys.swiglu_contract;
  }
  if (reader.config().has("mlp_ratio")) return;
  hidden = reader.measure({{first + block.expand + ".weight", 0},
                           {first + block.expand + ".bias", 0},
                           {swiglu ? "" : first + block.contract + ".weight", 1}},
                          hidden);
}

template <bool HasRegisters>
NetworkDefinition build_dinov2(nn::WeightReader& reader) {
  const bool by_authors = reader.has("blocks.0.norm1.weight") || reader.has("patch_embed.proj.weight");
  const TimmConfig timm = supported_timm_config(reader);
  const DinoKeys names = dino_authors_keys();
  const DinoKeys keys = by_authors ? dino_authors_or_timm_keys(reader) : dino_transformers_keys();
  VitBuilder builder(reader, names.vit, keys.vit);

  const std::string kernel = keys.vit.patches + ".weight";
  builder.read_width({{kernel, 0}, {keys.vit.table, 2}, {keys.vit.last_norm + ".weight", 0}});
  builder.read_patch(reader.measure({{kernel, 2}}, 14));
  const std::int64_t side = builder.read_square_table_side(1, 37 * builder.vit.patch);
  builder.read_depth_and_epsilon(1e-6);
  read_dino_mlp(reader, names, keys, builder);
  builder.read_heads({{1536, 24}}, timm.heads);
  builder.read_activation();
  builder.read_qkv_bias();
  // With registers, every codebase resizes the table straight to the grid, with antialiasing.
  Resampling how{.antialias = HasRegisters};
  Json saved_config = Json::object();
  if (!HasRegisters) {
    saved_config["interpolate_offset"] = how.offset = reader.optional_number(
        "interpolate_offset", by_authors ? 0.1 : 0, {0, 64},
        "The position table is scaled as if the grid had this many more patches a side, which is 0.1 in the "
        "authors' code and 0 in transformers.");
  }

  builder.take_image_patches(/*has_bias=*/true);
  builder.take_class_token();
  if (HasRegisters) builder.take_registers(4);
  builder.take_square_table(side, how);
  builder.take_blocks();
  builder.take_last_norm();
  builder.vit.per_frame = true;
  builder.vit.pooling = Vit::Pooling::first_token;
  return builder.finish({}, saved_config);
}

HeadDefinition build_dinov2_head(nn::WeightReader& reader, NetworkDefinition& network) {
  HeadDefinition found = take_linear_head(reader, network, "classifier", HeadInput::pooled_and_mean_token);
  return found.head ? found : take_linear_head(reader, network, "head");
}

template <bool HasRegisters>
Architecture dinov2_named(const std::string& name) {
  return {.name = name,
          .family = Model::Family::image_transformer,
          .anchors = {"encoder.layer.0.layer_scale1.lambda1", "encoder.layer.0.layer_scale2.lambda1",
                      "blocks.0.ls1.gamma", "blocks.0.ls2.gamma"},
          .fits =
              [](const nn::WeightReader& reader) {
                return is_any_dinov2(reader) && has_dino_registers(reader) == HasRegisters;
              },
          .unused = {"classifier.", "embeddings.mask_token", "head.", "mask_token"},
          .is_evaluated = is_dino_teacher,
          .sizes = {{name + "_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                    {name + "_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {name + "_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                    {name + "_giant", "hidden_size = 1536\nnum_hidden_layers = 40\nuse_swiglu_ffn = true"}},
          .layouts = {{.name = name}},
          .build = build_dinov2<HasRegisters>,
          .build_head = build_dinov2_head};
}

}  // namespace

Architecture dinov2_architecture() { return dinov2_named<false>("dinov2"); }
Architecture dinov2_with_registers_architecture() { return dinov2_named<true>("dinov2_with_registers"); }

}  // namespace reelmark::models
