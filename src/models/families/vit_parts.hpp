#pragma once

#include "models/families/codebases.hpp"

// The settings and parts that several families of transformer share.
namespace reelmark::models {

// Whether the checkpoint has this weight. Random weights have it if `by_default`.
bool has_weight(const nn::WeightReader& reader, const std::string& key, bool by_default);
// Whether the blocks have LayerScale, which the config may say.
bool has_layer_scale(nn::WeightReader& reader, const std::string& first_key);
// The config's way to resize the position table.
Resampling read_resampling(nn::WeightReader& reader, Resampling fallback);

// The config's `global_pool`, in timm's words: "token", "map" or "avg". It rejects one that is not
// `possible`.
Vit::Pooling read_global_pool(nn::WeightReader& reader, const std::string& fallback, const Names& possible);
// A learned query, whose result is followed by an MLP that is `hidden` wide unless the weights say otherwise.
void take_query_pool(nn::WeightReader& reader, VitBuilder& builder, std::int64_t heads, std::int64_t hidden);
// The number of heads of an attention pool, where it is not that of the blocks.
std::int64_t read_pool_heads(nn::WeightReader& reader, std::int64_t width, std::int64_t fallback);
// The width of the feature, where the pooling ends in a projection.
std::int64_t read_projection_width(nn::WeightReader& reader, std::int64_t fallback);

// transformers' linear `classifier`, or else timm's `head`.
HeadDefinition take_classifier_or_head(nn::WeightReader& reader, NetworkDefinition& network);

// The `image` view, with whole frames squashed to the config's `image_size`.
View squashed_view(const nn::WeightReader& reader, Filter filter);
// A layout's colours, for networks whose input runs from -1 to 1.
constexpr const char* signed_colours = "channels = 'rgb'\nmean = [0.5, 0.5, 0.5]\nstd = [0.5, 0.5, 0.5]";

}  // namespace reelmark::models
