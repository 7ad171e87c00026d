// The vision tower of SigLIP 1 and 2, with the keys of transformers or of timm.
#include <ATen/ATen.h>

#include "models/families/vit_parts.hpp"

namespace reelmark::models {
namespace {

VitKeys siglip_transformers_keys() {
  VitKeys keys = transformers_clip_keys();
  keys.pool_query = "head.probe";
  keys.pool = {.qkv_weights = {"head.attention.in_proj_weight"},
               .qkv_biases = {"head.attention.in_proj_bias"},
               .projection = "head.attention.out_proj",
               .mlp_norm = "head.layernorm",
               .expand = "head.mlp.fc1",
               .contract = "head.mlp.fc2"};
  return keys;
}

bool is_siglip(const nn::WeightReader& reader) {
  if (reader.has("embeddings.patch_embedding.bias")) return !reader.has("embeddings.class_embedding");
  if (kernel_axes(reader) != 4 || reader.has("cls_token") || reader.has("norm_pre.weight")) return false;
  const TimmConfig timm(reader);
  return timm.name.empty() ? reader.has("attn_pool.latent") : timm.has("_siglip");
}

// NaFlex has a linear layer on the pixels of a patch, whose channels come last.
void take_naflex_patches(nn::WeightReader& reader, VitBuilder& builder) {
  const std::int64_t patch = builder.vit.patch;
  const at::Tensor matrix = reader.take(builder.keys.patches + ".weight",
                                        {builder.sizes.width, patch * patch * 3}, nn::Fill::lecun);
  builder.add_patches(matrix.unflatten(1, {patch, patch, 3}).movedim(3, 1), /*has_bias=*/true);
  reader.assume(
      "the view's one grid of patches for every video, where NaFlex would keep each one's aspect ratio");
}

// transformers' classifier sees the mean token, although its file keeps the attention pooling.
std::string siglip_pooling(const nn::WeightReader& reader, const VitKeys& keys, const TimmConfig& timm) {
  if (!timm.pooling.empty()) return timm.pooling;
  const bool has_pool =
      has_weight(reader, keys.pool_query, true) || reader.has(keys.pool.projection + ".weight");
  return has_pool && !reader.has(reader.beside("classifier") + ".weight") ? "map" : "avg";
}

NetworkDefinition build_siglip(nn::WeightReader& reader) {
  const Names activations = {"gelu_pytorch_tanh", "gelu"};
  TimmConfig timm = supported_timm_config(reader, activations);
  const bool by_transformers =
      reader.has("post_layernorm.weight") || reader.has("embeddings.patch_embedding.bias");
  VitBuilder builder(reader, {}, by_transformers ? siglip_transformers_keys() : VitKeys{});
  const bool is_naflex = kernel_axes(reader, builder.keys) == 2;
  const std::int64_t patch_inputs = reader.measure({{builder.keys.patches + ".weight", 1}}, 0);
  builder.read_image_sizes(is_naflex ? std::max(1LL, std::llround(std::sqrt(patch_inputs / 3))) : 16, 1e-6);
  // transformers leaves its default out of the config.
  if (by_transformers && reader.checkpoint()->config.contains("model_type")) timm.heads = 12;
  builder.read_heads({{1152, 16}, {1536, 16}}, timm.heads);
  // The networks were trained with the tanh form, although timm defines the older ones with the exact one.
  builder.read_activation(activations);

  if (is_naflex) {
    take_naflex_patches(reader, builder);
  } else {
    builder.take_image_patches(/*has_bias=*/true);
  }
  const std::int64_t side = builder.read_square_table_side(0, 224);
  builder.take_square_table(
      side, read_resampling(reader, {.is_bilinear = is_naflex, .antialias = is_naflex || !by_transformers}));
  builder.take_blocks();
  builder.take_last_norm();
  builder.vit.pooling = read_global_pool(reader, siglip_pooling(reader, builder.keys, timm), {"map", "avg"});
  const bool has_pool = builder.vit.pooling == Vit::Pooling::attention;
  if (has_pool) take_query_pool(reader, builder, builder.sizes.heads, builder.sizes.hidden);
  NetworkDefinition network =
      builder.finish(squashed_view(reader, is_naflex ? Filter::bilinear : Filter::bicubic));
  if (!has_pool) network.unused = {"attn_pool."};
  return network;
}

}  // namespace

Architecture siglip_architecture() {
  return {.name = "siglip",
          .family = Model::Family::image_transformer,
          .anchors = {"post_layernorm.weight", "post_layernorm.bias", "blocks.0.attn.qkv.weight",
                      "blocks.0.attn.proj.weight"},
          .fits = is_siglip,
          .model_types = {"siglip"},
          .unused = {"head.", "classifier.", "embeddings.position_ids"},
          .sizes = {{"siglip_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {"siglip_large", "hidden_size = 1024\nnum_hidden_layers = 24\nimage_size = 256"},
                    {"siglip_so400m",
                     "hidden_size = 1152\nnum_hidden_layers = 27\nintermediate_size = 4304\npatch_size = 14"},
                    {"siglip_giant", "hidden_size = 1536\nnum_hidden_layers = 40\nimage_size = 256"}},
          .layouts = {{.name = "siglip", .colours = signed_colours}},
          .build = build_siglip,
          .build_head = take_classifier_or_head};
}

}  // namespace reelmark::models
