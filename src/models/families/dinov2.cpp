// DINOv2, with the keys of transformers or of its authors. It sees one frame at a time.
#include <ATen/ATen.h>

#include "models/heads.hpp"
#include "models/vit_builder.hpp"

namespace reelmark::models {
namespace {

struct DinoKeys {
  VitKeys vit;
  std::string class_token;
  std::string table;
  std::string last_norm;
  std::string swiglu_expand;
  std::string swiglu_contract;
};

DinoKeys dino_authors_keys() {
  return {.vit = {.block = {.attention_scale = "ls1.gamma", .mlp_scale = "ls2.gamma"}},
          .class_token = "cls_token",
          .table = "pos_embed",
          .last_norm = "norm",
          .swiglu_expand = "mlp.w12",
          .swiglu_contract = "mlp.w3"};
}

DinoKeys dino_transformers_keys() {
  DinoKeys keys{.vit = {.patches = "embeddings.patch_embeddings.projection",
                        .blocks = "encoder.layer.",
                        .block = {.projection = "attention.output.dense",
                                  .attention_scale = "layer_scale1.lambda1",
                                  .mlp_scale = "layer_scale2.lambda1"}},
                .class_token = "embeddings.cls_token",
                .table = "embeddings.position_embeddings",
                .last_norm = "layernorm",
                .swiglu_expand = "mlp.weights_in",
                .swiglu_contract = "mlp.weights_out"};
  keys.vit.block.split_qkv("attention.attention.query", "attention.attention.key",
                           "attention.attention.value");
  return keys;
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

NetworkDefinition build_dinov2(nn::WeightReader& reader) {
  const bool by_authors = reader.has("blocks.0.norm1.weight") || reader.has("patch_embed.proj.weight");
  if (by_authors) reader.refuse("register_tokens", "DINOv2 with register tokens");
  const DinoKeys names = dino_authors_keys();
  const DinoKeys keys = by_authors ? names : dino_transformers_keys();
  VitBuilder builder(reader, names.vit, keys.vit);
  Vit& vit = builder.vit;

  const std::string kernel = keys.vit.patches + ".weight";
  builder.read_width({{kernel, 0}, {keys.table, 2}, {keys.last_norm + ".weight", 0}});
  builder.read_patch(reader.measure({{kernel, 2}}, 14));
  const std::int64_t width = builder.sizes.width;
  const std::int64_t patch = vit.patch;
  const std::int64_t stored_side =
      std::llround(std::sqrt(reader.measure({{keys.table, 1}}, 1 + 37 * 37) - 1));
  const std::int64_t side = builder.read_table_side(stored_side * patch);
  builder.read_depth_and_epsilon(1e-6);
  read_dino_mlp(reader, names, keys, builder);
  builder.read_heads({{1536, 24}});
  builder.read_activation();
  builder.read_qkv_bias();
  const double offset = reader.optional_number(
      "interpolate_offset", by_authors ? 0.1 : 0, {0, 64},
      "The position table is scaled as if the grid had this many more patches a side, which is 0.1 in the "
      "authors' code and 0 in transformers.");

  LayerReader& layers = builder.layers();
  builder.add_patches(reader.take(kernel, {width, 3, patch, patch}, nn::Fill::lecun), /*has_bias=*/true);
  vit.class_token = layers.vector({names.class_token, keys.class_token}, {1, 1, width}, nn::Fill::lecun,
                                  LayerReader::transformer_init);
  vit.class_position = layers.vector({names.table, keys.table}, {1, 1 + side * side, width}, nn::Fill::lecun,
                                     LayerReader::transformer_init);
  vit.learned_table = [table = names.table, offset](const nn::Params& params, TokenGrid grid) {
    return dinov2_table(grid, params[table], offset);
  };
  builder.take_blocks();
  vit.last_norm = layers.norm({names.last_norm, keys.last_norm}, width, builder.sizes.epsilon,
                              nn::Weight::Role::last_norm);
  vit.per_frame = true;
  vit.pooling = Vit::Pooling::first_token;
  return builder.finish({}, {{"interpolate_offset", offset}});
}

HeadDefinition build_dinov2_head(nn::WeightReader& reader, NetworkDefinition& network) {
  HeadDefinition found = take_linear_head(reader, network, "classifier", HeadInput::pooled_and_mean_token);
  return found.head ? found : take_linear_head(reader, network, "head");
}

// A teacher with DINO's head is the student's moving average. One without may be any frozen network.
bool is_dino_teacher(const nn::NamedTensors& tensors, const std::string& prefix) {
  const std::size_t teacher = prefix.find("teacher.backbone.");
  if (teacher == std::string::npos) return false;
  const std::string head = prefix.substr(0, teacher) + "teacher.dino_head.";
  const auto next = tensors.lower_bound(head);
  return next != tensors.end() && next->first.starts_with(head);
}

}  // namespace

Architecture dinov2_architecture() {
  return {.name = "dinov2",
          .family = Model::Family::image_transformer,
          .anchors = {"encoder.layer.0.layer_scale1.lambda1", "encoder.layer.0.layer_scale2.lambda1",
                      "blocks.0.ls1.gamma", "blocks.0.ls2.gamma"},
          .unused = {"classifier.", "embeddings.mask_token", "head.", "mask_token"},
          .is_evaluated = is_dino_teacher,
          .sizes = {{"dinov2_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                    {"dinov2_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {"dinov2_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                    {"dinov2_giant", "hidden_size = 1536\nnum_hidden_layers = 40\nuse_swiglu_ffn = true"}},
          .layouts = {{.name = "dinov2"}},
          .build = build_dinov2,
          .build_head = build_dinov2_head};
}

}  // namespace reelmark::models
