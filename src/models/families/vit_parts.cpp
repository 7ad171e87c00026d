#include "models/families/vit_parts.hpp"

#include <fmt/ranges.h>

#include "models/heads.hpp"

namespace reelmark::models {

bool has_weight(const nn::WeightReader& reader, const std::string& key, bool by_default) {
  return reader.checkpoint() != nullptr ? reader.has(key) : by_default;
}

bool has_layer_scale(nn::WeightReader& reader, const std::string& first_key) {
  return reader.config().flag("use_layer_scale", reader.has(first_key),
                              "Each block scales its two branches by a learned factor for each channel.");
}

Resampling read_resampling(nn::WeightReader& reader, Resampling fallback) {
  const std::string mode = reader.config().choice(
      "interpolate_mode", fallback.is_bilinear ? "bilinear" : "bicubic", {"bicubic", "bilinear"},
      "The position table is resized with this filter for frames of another size.");
  return {.is_bilinear = mode == "bilinear",
          .antialias = reader.config().flag("interpolate_antialias", fallback.antialias,
                                            "The position table is resized with antialiasing, as in timm.")};
}

Vit::Pooling read_global_pool(nn::WeightReader& reader, const std::string& fallback, const Names& possible) {
  const std::string name = reader.config().choice("global_pool", fallback, {"token", "map", "avg"},
                                                  "The network's own feature is its class token, the result "
                                                  "of its attention pooling, or its mean patch token.");
  if (std::ranges::count(possible, name) == 0) {
    reader.config().table().reject(fmt::format(
        "this network has no global_pool '{}'; set config.global_pool to one of {}", name, possible));
  }
  if (name == "token") return Vit::Pooling::first_token;
  return name == "map" ? Vit::Pooling::attention : Vit::Pooling::mean_of_norm;
}

void take_query_pool(nn::WeightReader& reader, VitBuilder& builder, std::int64_t heads, std::int64_t hidden) {
  const BlockKeys& names = builder.names.pool;
  const BlockKeys& keys = builder.keys.pool;
  BlockSizes sizes = builder.sizes;
  sizes.hidden = reader.measure(
      {{keys.expand + ".weight", 0}, {keys.expand + ".bias", 0}, {keys.contract + ".weight", 1}}, hidden);
  LayerReader& layers = builder.layers();
  builder.vit.pool = {
      .query = layers.vector({builder.names.pool_query, builder.keys.pool_query}, {1, 1, sizes.width},
                             nn::Fill::lecun, LayerReader::transformer_init),
      .heads = heads,
      .qkv = layers.qkv({}, names, keys, sizes.width),
      .projection = layers.linear({names.projection, keys.projection}, sizes.width, sizes.width),
      .mlp = layers.mlp({}, names, keys, sizes)};
}

std::int64_t read_pool_heads(nn::WeightReader& reader, std::int64_t width, std::int64_t fallback) {
  const std::int64_t heads =
      reader.size("num_pool_heads", fallback, "The attention pooling has this many heads.");
  if (width % heads != 0) {
    reader.config().table().reject(fmt::format(
        "the pooling's {} heads do not divide a width of {}; set config.num_pool_heads", heads, width));
  }
  return heads;
}

std::int64_t read_projection_width(nn::WeightReader& reader, std::int64_t fallback) {
  return reader.size("projection_dim", fallback,
                     "The attention pooling gives a feature of this many channels.");
}

HeadDefinition take_classifier_or_head(nn::WeightReader& reader, NetworkDefinition& network) {
  HeadDefinition found = take_linear_head(reader, network, "classifier");
  return found.head ? found : take_linear_head(reader, network, "head");
}

View squashed_view(const nn::WeightReader& reader, Filter filter) {
  const int side = reader.config().settings().value("image_size", 224);
  const Size square{.height = side, .width = side};
  return {.short_side = 0, .resize = square, .crop = square, .filter = filter};
}

}  // namespace reelmark::models
