// VindLU's video encoder, with its authors' keys.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/vindlu.hpp"
#include "models/vit_builder.hpp"

namespace reelmark::models {
namespace {

constexpr const char* beit_bias = "attention.attention.relative_position_bias.";

VitKeys beit_keys() {
  VitKeys keys{.patches = "embeddings.patch_embeddings.projection",
               .blocks = "encoder.layer.",
               .block = {.attention_norm = "layernorm_before",
                         .projection = "attention.output.dense",
                         .attention_scale = "lambda_1",
                         .mlp_norm = "layernorm_after",
                         .expand = "intermediate.dense",
                         .contract = "output.dense",
                         .mlp_scale = "lambda_2"},
               .class_token = "embeddings.cls_token",
               .last_norm = "pooler.layernorm"};
  keys.block.split_qkv("attention.attention.query", "attention.attention.key", "attention.attention.value");
  keys.block.qkv_biases[1] = "";
  return keys;
}

// The authors' code has other ways to mix the frames, which none of their released models uses.
void refuse_other_temporal_blocks(const nn::WeightReader& reader) {
  const std::string block = "encoder.layer.0.temp_model.";
  for (const char* key : {"linear1.weight", "message_fc.weight", "s4.D", "layernorm_before.weight"})
    reader.refuse(block + key, "VindLU with another temporal_model_block than timesformer");
  // Only the unused layer tells the two kinds of attention apart. A finetuned file lacks it too.
  if (!reader.has(block + "linear.weight") && reader.checkpoint() != nullptr &&
      !reader.checkpoint()->texts.contains(network_text))
    reader.refuse(block + "temporal_attn.in_proj_weight", "VindLU with window_attention");
}

nn::Attention take_temporal_attention(nn::WeightReader& reader, VitBuilder& builder,
                                      const std::string& name) {
  const auto own = [&](const char* part) { return Alias{.name = name + part, .key = name + part}; };
  const BlockSizes& sizes = builder.sizes;
  LayerReader& layers = builder.layers();
  // One number, which starts at zero. A finetuned file has it as a vector.
  const std::string scale = name + "scale";
  const bool is_vector = reader.has(scale) && reader.stored(scale).dim() == 1;
  builder.weights().add(
      {.name = scale,
       .pieces =
           {reader.take(scale, std::vector<std::int64_t>(is_vector ? 1 : 0, 1), nn::Fill::ones).view(1)},
       .role = nn::Weight::Role::vector,
       .layer = layers.layer});
  const BlockKeys keys{.qkv_weights = {"in_proj_weight"}, .qkv_biases = {"in_proj_bias"}};
  nn::Attention attention{
      .heads = sizes.heads,
      .norm = layers.norm(own("norm"), sizes.width, sizes.epsilon),
      .qkv = layers.qkv(own("temporal_attn."), keys, keys, sizes.width),
      .projection = layers.linear(own("temporal_attn.out_proj"), sizes.width, sizes.width, scale)};
  builder.weights().pack(attention.qkv);
  return attention;
}

// The authors take the middle frame of each segment, and squash it.
View vindlu_view(int frames, std::int64_t pixels) {
  const Size size{.height = static_cast<int>(pixels), .width = static_cast<int>(pixels)};
  return {.frames = frames,
          .sampling = View::Sampling::molo,
          .short_side = 0,
          .resize = size,
          .crop = size,
          .antialias = false,
          .mean = {0.5, 0.5, 0.5},
          .std = {0.5, 0.5, 0.5}};
}

NetworkDefinition build_vindlu(nn::WeightReader& reader) {
  refuse_other_temporal_blocks(reader);
  VitBuilder builder(reader, beit_keys(), beit_keys());
  builder.read_image_sizes(16, 1e-12);
  const auto table_of = [](std::int64_t block) {
    return fmt::format("encoder.layer.{}.{}relative_position_bias_table", block, beit_bias);
  };
  const std::int64_t stored_rows = reader.measure({{table_of(0), 0}, {table_of(1), 0}}, 27 * 27 + 3);
  const std::int64_t patch = builder.vit.patch;
  const std::int64_t side = builder.read_table_side(
      (std::llround(std::sqrt(std::max<std::int64_t>(1, stored_rows - 3))) + 1) / 2 * patch);
  const std::int64_t stored_heads = reader.measure({{table_of(0), 1}, {table_of(1), 1}}, 0);
  builder.read_heads({}, stored_heads > 0 ? std::optional(stored_heads) : std::nullopt);
  builder.read_activation();

  Vindlu vindlu{.time_table = "embeddings.temporal_position_embeddings"};
  const int view_frames = read_view_frames(reader, "num_frames", reader.measure({{vindlu.time_table, 1}}, 4));
  const std::int64_t frames = reader.measure({{vindlu.time_table, 1}}, view_frames);
  reader.config().record("num_frames", frames);
  if (reader.checkpoint() != nullptr && !reader.config().has("temporal_model_position"))
    reader.assume("attention over time after each block, as in the authors' configs");
  vindlu.temporal_comes_first =
      reader.config().choice("temporal_model_position", "last", {"last", "first"},
                             "The attention over time follows each block, or precedes it.") == "first";

  const std::int64_t width = builder.sizes.width;
  LayerReader& layers = builder.layers();
  builder.take_image_patches(/*has_bias=*/true);
  builder.take_class_token();
  layers.vector({vindlu.time_table, vindlu.time_table}, {1, frames, 1, width}, nn::Fill::lecun);
  builder.take_blocks();
  Names unused;
  for (std::int64_t i = 0; i < builder.depth; ++i) {
    const std::string block = fmt::format("encoder.layer.{}.", i);
    layers.layer = static_cast<int>(i) + 1;
    vindlu.layers.push_back({.bias_table = layers.vector(
                                 {table_of(i), table_of(i)},
                                 {(2 * side - 1) * (2 * side - 1) + 3, builder.sizes.heads}, nn::Fill::lecun),
                             .temporal = take_temporal_attention(reader, builder, block + "temp_model.")});
    unused.push_back(block + beit_bias + "relative_position_index");
    unused.push_back(block + "temp_model.linear.");
  }
  ++layers.layer;
  builder.take_last_norm();
  if (const std::string key = reader.beside("vision_layernorm");
      reader.checkpoint() == nullptr || reader.has(key + ".weight") || reader.has(key + ".bias")) {
    vindlu.token_norm =
        layers.norm({"vision_layernorm", key}, width, builder.sizes.epsilon, nn::Weight::Role::last_norm);
  }

  NetworkDefinition network = builder.finish(vindlu_view(view_frames, side * patch));
  vindlu.beit = builder.vit;
  network.backbone = vindlu_backbone(std::move(vindlu));
  network.unused = std::move(unused);
  return network;
}

}  // namespace

Architecture vindlu_architecture() {
  return {.name = "vindlu",
          .family = Model::Family::video_transformer,
          .anchors = {"embeddings.temporal_position_embeddings", "encoder.layer.0.temp_model.scale"},
          .unused = {"head."},
          .sizes = {{"vindlu_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {"vindlu_large", "hidden_size = 1024\nnum_hidden_layers = 24"}},
          .layouts = {{.name = "vindlu"}},
          .build = build_vindlu};
}

}  // namespace reelmark::models
