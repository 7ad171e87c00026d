// The vision tower of CLIP or ViCLIP, with the keys of OpenAI or of transformers.
#include <ATen/ATen.h>

#include "vit.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;

const VitKeys openai_keys = {.patches = "conv1",
                             .blocks = "transformer.resblocks.",
                             .attention_norm = "ln_1",
                             .attention = "attn",
                             .projection = "attn.out_proj",
                             .mlp_norm = "ln_2",
                             .expand = "mlp.c_fc",
                             .contract = "mlp.c_proj",
                             .class_token = "class_embedding",
                             .space_table = "positional_embedding",
                             .time_table = "temporal_positional_embedding",
                             .first_norm = "ln_pre"};

const VitKeys clip_transformers_keys = {.patches = "embeddings.patch_embedding",
                                   .blocks = "encoder.layers.",
                                   .attention_norm = "layer_norm1",
                                   .attention = "self_attn",
                                   .projection = "self_attn.out_proj",
                                   .mlp_norm = "layer_norm2",
                                   .expand = "mlp.fc1",
                                   .contract = "mlp.fc2",
                                   .class_token = "embeddings.class_embedding",
                                   .space_table = "embeddings.position_embedding.weight",
                                   .first_norm = "pre_layrnorm"};  // So spelt.

void take_embedding(Parameters& weights, const VitKeys& keys, Vit& vit) {
  const auto [width, hidden, tubelet, patch, depth, heads, epsilon] = vit.sizes;
  const std::string kernel = keys.patches + ".weight";
  const bool for_images = weights.has(kernel) && weights.stored(kernel).dim() == 4;
  vit.kernel = for_images ? weights.take(kernel, {width, 3, patch, patch}, Init::lecun).unsqueeze(2)
                          : weights.take(kernel, {width, 3, tubelet, patch, patch}, Init::lecun);
  vit.sizes.tubelet = vit.kernel.size(2);
  vit.class_token = weights.take(keys.class_token, {width}, Init::lecun);

  const std::int64_t usual_side = 224 / patch;
  const std::int64_t stored_side =
      std::llround(std::sqrt(weights.measure({{keys.space_table, 0}}, 1 + usual_side * usual_side) - 1));
  const std::int64_t side =
      std::max<std::int64_t>(1, weights.size("image_size", stored_side * patch) / patch);
  vit.space_table = weights.take(keys.space_table, {1 + side * side, width}, Init::lecun);
  std::int64_t steps = 8;
  if (weights.has(openai_keys.time_table)) {
    steps = weights.measure({{openai_keys.time_table, 1}}, steps);
    vit.time_table = weights.take(openai_keys.time_table, {1, steps, width}, Init::zeros);
  }
  vit.first_norm = LayerNorm::take(weights, keys.first_norm, width, epsilon);
  vit.take_view(weights.config(), steps * vit.sizes.tubelet, static_cast<int>(side * patch));
}

std::unique_ptr<VideoNetwork> build_clip(Parameters& weights) {
  const bool by_transformers =
      weights.has(clip_transformers_keys.class_token) || weights.has("pre_layrnorm.weight");
  const VitKeys& keys = by_transformers ? clip_transformers_keys : openai_keys;
  Vit vit{.mean_pooling = false,
          .tuned_keys = &openai_keys,
          .tuned_last_norm = "ln_post",
          .tunes_key_bias = true};
  vit.take_sizes(weights, keys, 1, 1e-5);
  take_embedding(weights, keys, vit);
  const std::int64_t width = vit.sizes.width;
  const Names activations = {"quick_gelu", "gelu"};
  vit.sizes.heads = attention_heads(weights, width, activations);
  const bool quick_gelu = weights.choice("hidden_act", activations) == activations[0];
  if (weights.config().find("hidden_act") == nullptr)
    weights.assume("OpenAI's quick_gelu (most OpenCLIP weights need config.hidden_act = \"gelu\")");

  for (std::int64_t i = 0; i < vit.sizes.depth; ++i) {
    const std::string attention = keys.block(i) + keys.attention;
    TransformerBlock& block = vit.take_block(weights, keys);
    block.quick_gelu = quick_gelu;
    if (!by_transformers) {
      block.qkv_weights = {weights.take(attention + ".in_proj_weight", {3 * width, width}, Init::lecun)};
      block.qkv_biases = {weights.take(attention + ".in_proj_bias", {3 * width}, Init::zeros)};
      continue;
    }
    for (const char* part : {".q_proj", ".k_proj", ".v_proj"}) {
      const Linear stored = Linear::take(weights, attention + part, width, width);
      block.qkv_weights.push_back(stored.weight);
      block.qkv_biases.push_back(stored.bias);
    }
  }
  vit.last_norm =
      LayerNorm::take(weights, by_transformers ? "post_layernorm" : "ln_post", width, vit.sizes.epsilon);
  return frozen_vit(std::move(vit));
}

}  // namespace

Architecture clip_architecture() {
  return {.name = "clip",
          .family = Model::Family::transformer,
          .anchors = {"ln_pre.weight", "ln_post.weight", "pre_layrnorm.weight", "pre_layrnorm.bias"},
          .config_keys = {"hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
                          "patch_size", "tubelet_size", "image_size", "num_frames", "layer_norm_eps",
                          "hidden_act"},
          .unused = {"proj", "visual_projection.", "head.", "embeddings.position_ids"},
          .layouts = {{.name = "clip",
                       .colours = "channels = 'rgb'\nmean = [0.48145466, 0.4578275, 0.40821073]\n"
                                  "std = [0.26862954, 0.26130258, 0.27577711]"}},
          .build = build_clip};
}

}  // namespace reelmark
