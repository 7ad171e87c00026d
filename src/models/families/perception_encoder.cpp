// Perception Encoder's Core, Spatial and Lang networks, with the keys of their authors or of timm.
#include <ATen/ATen.h>

#include "models/families/origins.hpp"
#include "models/families/vit_parts.hpp"
#include "models/heads.hpp"
#include "nn/checkpoints/mappings.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

VitKeys perception_authors_keys() {
  VitKeys keys = openai_keys();
  keys.block.attention_scale = "ls_1.gamma";
  keys.block.mlp_scale = "ls_2.gamma";
  keys.pool_query = "attn_pool.probe";
  keys.pool = {.qkv_weights = {"attn_pool.attn.in_proj_weight"},
               .qkv_biases = {"attn_pool.attn.in_proj_bias"},
               .projection = "attn_pool.attn.out_proj",
               .mlp_norm = "attn_pool.layernorm",
               .expand = "attn_pool.mlp.c_fc",
               .contract = "attn_pool.mlp.c_proj"};
  return keys;
}

VitKeys perception_keys_in(const nn::WeightReader& reader) {
  if (!reader.has("patch_embed.proj.weight") && !reader.has("norm_pre.weight"))
    return perception_authors_keys();
  return {.block = {.attention_scale = "gamma_1", .mlp_scale = "gamma_2"}};
}

// timm keeps the authors' projection as its head, with a bias of zeros. A trained classifier has another
// bias.
bool has_projection_as_head(const nn::WeightReader& reader) {
  const at::Tensor bias = reader.stored("head.bias");
  return reader.has("attn_pool.latent") && bias.defined() && !nn::aligned(bias).any().item<bool>();
}

void take_perception_projection(nn::WeightReader& reader, VitBuilder& builder) {
  const bool is_head = has_projection_as_head(reader);
  if (!is_head && !has_weight(reader, "proj", true)) return;
  const std::int64_t width = builder.sizes.width;
  const std::int64_t outputs =
      read_projection_width(reader, reader.measure({{"proj", 1}, {is_head ? "head.bias" : "", 0}}, 1024));
  builder.weights().add(
      {.name = "proj",
       .pieces = {is_head ? reader.take("head.weight", {outputs, width}, nn::Fill::lecun).t()
                          : reader.take("proj", {width, outputs}, nn::Fill::lecun)},
       .init = nn::Init::normal(1 / std::sqrt(width)),
       .layer = builder.layers().layer});
  builder.vit.pool.output_matrix = "proj";
  builder.vit.feature_width = outputs;
}

// A network that timm trained at another size than its definition's has had other positions than the
// authors'.
void require_unstretched_positions(const nn::WeightReader& reader, const TimmConfig& timm, std::int64_t side,
                                   std::int64_t patch) {
  const bool is_own_size = timm.rotary_grid.is_null() ? timm.may_be(fmt::format("_{}", side * patch))
                                                      : timm.rotary_grid == Json::array({side, side});
  if (is_own_size) return;
  fail<InputError>(
      "{}: timm stretches the rotary code of {} to fit {} pixels, which is not built in; export the network "
      "instead",
      reader.checkpoint()->path.string(), timm.name, side * patch);
}

NetworkDefinition build_perception_encoder(nn::WeightReader& reader) {
  const TimmConfig timm = supported_timm_config(reader);
  VitBuilder builder(reader, perception_authors_keys(), perception_keys_in(reader));
  Vit& vit = builder.vit;
  const VitKeys& keys = builder.keys;
  builder.read_image_sizes(16, 1e-5);
  builder.read_heads({{1536, 16}}, timm.heads);
  builder.read_activation();

  builder.take_image_patches(/*has_bias=*/false);
  if (reader.config().flag("use_cls_token", has_weight(reader, keys.class_token, true),
                           "The network has a class token."))
    builder.take_class_token();
  const std::int64_t side = builder.read_square_table_side(vit.prefix_tokens(), 224);
  require_unstretched_positions(reader, timm, side, vit.patch);
  builder.take_square_table(side, {.is_bilinear = true});
  vit.rotary_table = [width = builder.rotary_head_width(4), first = vit.prefix_tokens()](const nn::Params&,
                                                                                         TokenGrid grid) {
    return perception_rotary_table(grid, width, first);
  };
  builder.take_first_norm();
  if (!has_layer_scale(reader, keys.blocks + "0." + keys.block.attention_scale))
    builder.names.block.attention_scale = builder.names.block.mlp_scale = "";
  builder.take_blocks();

  const bool has_pool =
      has_weight(reader, keys.pool_query, true) || reader.has(keys.pool.projection + ".weight");
  const std::string pooling = has_pool ? "map" : "avg";
  vit.pooling = read_global_pool(reader, timm.pooling.empty() ? pooling : timm.pooling, {"map", "avg"});
  if (vit.pooling == Vit::Pooling::attention) {
    builder.take_last_norm();
    take_query_pool(reader, builder, read_pool_heads(reader, builder.sizes.width, 8),
                    4 * builder.sizes.width);
    take_perception_projection(reader, builder);
  } else if (reader.has(keys.last_norm + ".weight")) {
    builder.take_last_norm();
  }
  if (!has_pool && timm.name.empty())
    reader.assume_layout("Perception Encoder's rotary code, which the keys do not show");
  return builder.finish(squashed_view(reader, Filter::bilinear));
}

HeadDefinition build_perception_head(nn::WeightReader& reader, NetworkDefinition& network) {
  return has_projection_as_head(reader) ? HeadDefinition{} : take_linear_head(reader, network, "head");
}

}  // namespace

// The rotary code leaves no key. So a Spatial or Lang network is CLIP without its last norm, at a size that
// no CLIP is published in.
bool is_perception_encoder(const nn::WeightReader& reader) {
  const VitKeys keys = perception_keys_in(reader);
  if (kernel_axes(reader, keys) != 4 || !reader.has(keys.first_norm + ".weight")) return false;
  if (const TimmConfig timm(reader); !timm.name.empty() && keys.has_batch_axis) return timm.has("vit_pe_");
  if (reader.has(keys.pool_query) || reader.has(keys.pool.projection + ".weight")) return true;
  const std::int64_t rows = reader.measure({{keys.table, keys.has_batch_axis ? 1 : 0}}, 0);
  return !reader.has(keys.last_norm + ".weight") && !reader.has("fc_norm.weight") &&
         rows == 32 * 32 + (reader.has(keys.class_token) ? 1 : 0);
}

Architecture perception_encoder_architecture() {
  const std::string base = "hidden_size = 768\nnum_hidden_layers = 12\n";
  const std::string large = "hidden_size = 1024\nnum_hidden_layers = 24\npatch_size = 14\n";
  const std::string giant =
      "hidden_size = 1536\nnum_hidden_layers = 50\nintermediate_size = 8960\npatch_size = 14\nimage_size = "
      "448\n"
      "use_cls_token = false\n";
  const std::string spatial = "global_pool = 'avg'\n";
  return {.name = "perception_encoder",
          .family = Model::Family::image_transformer,
          .anchors = {"ln_pre.weight", "ln_pre.bias", "norm_pre.weight", "norm_pre.bias"},
          .fits = is_perception_encoder,
          .unused = {"head."},
          .sizes = {{"pe_core_base", base},
                    {"pe_core_large", large + "image_size = 336"},
                    {"pe_core_giant", giant + "projection_dim = 1280"},
                    {"pe_spatial_base", base + spatial + "image_size = 512"},
                    {"pe_spatial_large", large + spatial + "image_size = 448"},
                    {"pe_spatial_giant", giant + spatial + "use_layer_scale = true"}},
          .layouts = {{.name = "perception_encoder", .colours = signed_colours}},
          .build = build_perception_encoder,
          .build_head = build_perception_head};
}

}  // namespace reelmark::models
