// The vision tower of CLIP or ViCLIP, with the keys of OpenAI or of transformers.
#include <ATen/ATen.h>

#include "models/families/origins.hpp"
#include "models/heads.hpp"
#include "models/vit_builder.hpp"

namespace reelmark::models {
namespace {

struct ClipKeys {
  VitKeys vit;
  std::string class_token;
  std::string space_table;
  std::string first_norm;
  std::string last_norm;
};

constexpr const char* viclip_time_table = "temporal_positional_embedding";

ClipKeys openai_keys() {
  return {.vit = {.patches = "conv1",
                  .blocks = "transformer.resblocks.",
                  .block = {.attention_norm = "ln_1",
                            .qkv_weights = {"attn.in_proj_weight"},
                            .qkv_biases = {"attn.in_proj_bias"},
                            .projection = "attn.out_proj",
                            .mlp_norm = "ln_2",
                            .expand = "mlp.c_fc",
                            .contract = "mlp.c_proj"}},
          .class_token = "class_embedding",
          .space_table = "positional_embedding",
          .first_norm = "ln_pre",
          .last_norm = "ln_post"};
}

ClipKeys clip_transformers_keys() {
  ClipKeys keys{.vit = {.patches = "embeddings.patch_embedding",
                        .blocks = "encoder.layers.",
                        .block = {.attention_norm = "layer_norm1",
                                  .projection = "self_attn.out_proj",
                                  .mlp_norm = "layer_norm2"}},
                .class_token = "embeddings.class_embedding",
                .space_table = "embeddings.position_embedding.weight",
                .first_norm = "pre_layrnorm",  // transformers spells it so.
                .last_norm = "post_layernorm"};
  keys.vit.block.split_qkv("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj");
  return keys;
}

// Returns the default view, which has the frames and the size of the tables.
View take_clip_embedding(nn::WeightReader& reader, const ClipKeys& names, const ClipKeys& keys,
                         VitBuilder& builder) {
  Vit& vit = builder.vit;
  LayerReader& layers = builder.layers();
  const std::int64_t width = builder.sizes.width;
  const std::int64_t patch = vit.patch;
  const std::string kernel = keys.vit.patches + ".weight";
  const bool for_images = reader.has(kernel) && reader.stored(kernel).dim() == 4;
  if (for_images && std::exchange(vit.tubelet, 1) != 1)
    reader.refuse_chosen("tubelet_size", "the patches are of single frames");
  builder.add_patches(for_images
                          ? reader.take(kernel, {width, 3, patch, patch}, nn::Fill::lecun).unsqueeze(2)
                          : reader.take(kernel, {width, 3, vit.tubelet, patch, patch}, nn::Fill::lecun),
                      /*has_bias=*/false);
  vit.class_token = layers.vector({names.class_token, keys.class_token}, {width}, nn::Fill::lecun,
                                  LayerReader::transformer_init);

  const std::int64_t default_side = 224 / patch;
  const std::int64_t stored_side =
      std::llround(std::sqrt(reader.measure({{keys.space_table, 0}}, 1 + default_side * default_side) - 1));
  const std::int64_t side = builder.read_table_side(stored_side * patch);
  vit.class_position = layers.vector({names.space_table, keys.space_table}, {1 + side * side, width},
                                     nn::Fill::lecun, LayerReader::transformer_init);
  const bool has_time = reader.has(viclip_time_table);
  const std::int64_t steps = reader.measure({{viclip_time_table, 1}}, 8);
  if (has_time) layers.vector({viclip_time_table, viclip_time_table}, {1, steps, width}, nn::Fill::zeros);
  vit.learned_table = [space = names.space_table, has_time](const nn::Params& params, TokenGrid grid) {
    return clip_table(grid, params[space], has_time ? params[viclip_time_table] : at::Tensor());
  };
  vit.first_norm = layers.norm({names.first_norm, keys.first_norm}, width, builder.sizes.epsilon);
  return videomae_view(reader, steps * vit.tubelet, static_cast<int>(side * patch));
}

NetworkDefinition build_clip(nn::WeightReader& reader) {
  const ClipKeys names = openai_keys();
  const bool by_transformers = reader.has("embeddings.class_embedding") || reader.has("pre_layrnorm.weight");
  const ClipKeys keys = by_transformers ? clip_transformers_keys() : names;
  VitBuilder builder(reader, names.vit, keys.vit);
  builder.read_sizes(1, 1e-5);
  const View view = take_clip_embedding(reader, names, keys, builder);

  const ClipOrigin origin = clip_origin(reader, {.width = builder.sizes.width,
                                                 .depth = builder.depth,
                                                 .patch = builder.vit.patch,
                                                 .side = view.crop.width});
  builder.read_heads({{1280, 16}, {1408, 16}, {1664, 16}, {1792, 16}}, origin.heads);
  builder.read_activation(origin.has_quick_gelu ? Names{"quick_gelu", "gelu"} : Names{"gelu", "quick_gelu"});
  builder.take_blocks();

  builder.vit.pooling = Vit::Pooling::first_token;
  builder.vit.last_norm = builder.layers().norm({names.last_norm, keys.last_norm}, builder.sizes.width,
                                                builder.sizes.epsilon, nn::Weight::Role::last_norm);
  NetworkDefinition network = builder.finish(view);
  network.stated_view = origin.pixels;
  return network;
}

}  // namespace

Architecture clip_architecture() {
  return {.name = "clip",
          .family = Model::Family::video_transformer,
          .anchors = {"ln_pre.weight", "ln_post.weight", "pre_layrnorm.weight", "pre_layrnorm.bias"},
          .unused = {"proj", "visual_projection.", "head.", "embeddings.position_ids"},
          .layouts = {{.name = "clip",
                       .colours = "channels = 'rgb'\nmean = [0.48145466, 0.4578275, 0.40821073]\n"
                                  "std = [0.26862954, 0.26130258, 0.27577711]"}},
          .build = build_clip,
          .build_head = [](nn::WeightReader& reader, NetworkDefinition& network) {
            return take_linear_head(reader, network, "head");
          }};
}

}  // namespace reelmark::models
