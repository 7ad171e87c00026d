// The encoders of V-JEPA 1, 2 and 2.1 with Meta's keys, and of V-JEPA 2 with transformers'.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/families/codebases.hpp"
#include "models/heads.hpp"

namespace reelmark::models {
namespace {

constexpr std::int64_t giant_width = 1408;

VitKeys vjepa_transformers_keys() {
  VitKeys keys{.patches = "encoder.embeddings.patch_embeddings.proj",
               .blocks = "encoder.layer.",
               .block = {.projection = "attention.proj"},
               .last_norm = "encoder.layernorm"};
  keys.block.split_qkv("attention.query", "attention.key", "attention.value");
  return keys;
}

enum class JepaVersion : std::uint8_t { none, one, two, two_one };

// The versions have the same blocks as each other, and as timm's ViT.
JepaVersion jepa_version(const nn::WeightReader& reader) {
  if (kernel_axes(reader) == 4) return JepaVersion::none;
  if (reader.has("video_mod_embed") || reader.has("norms_block.0.weight")) return JepaVersion::two_one;
  // Files of V-JEPA 2 may carry an unused table, but only V-JEPA 1 has these sizes, and it has no ViT-g.
  const std::int64_t positions = reader.measure({{"pos_embed", 1}}, 0);
  const bool is_giant = reader.measure({{"pos_embed", 2}}, 0) == giant_width;
  return positions == 8 * 14 * 14 || (positions == 8 * 24 * 24 && !is_giant) ? JepaVersion::one
                                                                             : JepaVersion::two;
}

const Setting* stated_crop_size(nn::WeightReader& reader, int fallback) {
  return reader.option({.key = "crop_size",
                        .help = "The default view crops frames to this size in pixels.",
                        .values = "A whole number from 1",
                        .fallback = fallback});
}

// Meta's files do not state their resolution, and only the name of vitg-384.pt tells it from vitg.pt.
int vjepa_crop_size(nn::WeightReader& reader, std::int64_t width, UnknownViewKeys& unknown) {
  if (const Setting* stated = stated_crop_size(reader, 256)) return read_size(*stated).height;
  const nn::Checkpoint* checkpoint = reader.checkpoint();
  if (checkpoint == nullptr || checkpoint->texts.contains(network_text) ||
      checkpoint->preprocessor.contains("crop_size"))
    return 256;
  const std::string name = checkpoint->path.stem();
  const int side = name.ends_with("-384") ? 384 : 256;
  if (width == giant_width && side == 256 && name != "vitg") {
    unknown["crop"] =
        "V-JEPA 2's ViT-g is published for 256 and for 384 pixels, and the file does not say which";
  } else {
    reader.assume(fmt::format("training on frames of {} pixels", side));
  }
  return side;
}

// One centre crop, as transformers' processor takes it.
View vjepa_view(nn::WeightReader& reader, int side) {
  return {.frames = read_view_frames(reader, "frames_per_clip", 16),
          .sampling = View::Sampling::rounded,
          .short_side = side * 256 / 224,
          .crop = {.height = side, .width = side},
          .filter = Filter::bilinear};
}

// Reads the sizes and takes the patches' layer, in which the versions do not differ.
void begin_jepa(nn::WeightReader& reader, VitBuilder& builder,
                const std::map<std::int64_t, std::int64_t>& wide_heads = {
                    {1280, 16}, {giant_width, 22}, {1664, 26}}) {
  builder.read_sizes(2, 1e-6);
  reader.refuse("cls_token", "a V-JEPA with a class token");
  builder.take_tubelet_patches();
  builder.read_heads(wide_heads);
  builder.read_activation();
  builder.read_qkv_bias();
  builder.vit.drops_odd_frames = true;
  builder.vit.pooling = Vit::Pooling::mean_of_norm;
}

NetworkDefinition build_vjepa(nn::WeightReader& reader) {
  VitBuilder builder(reader, {}, {});
  begin_jepa(reader, builder, {{1280, 16}, {giant_width, 16}});
  const std::int64_t width = builder.sizes.width;
  // Every published network has eight steps in time, so the table's size gives its side.
  const std::int64_t stored_side = std::llround(std::sqrt(reader.measure({{"pos_embed", 1}}, 0) / 8));
  const TokenGrid trained =
      builder.read_table_grid(0, stored_side > 0 ? stored_side * builder.vit.patch : 224, 8);
  builder.layers().constant({"pos_embed", "pos_embed"}, {1, trained.count(), width},
                            [&] { return vjepa_table(trained, width); });
  builder.vit.learned_table = [trained](const nn::Params& params, TokenGrid grid) {
    return trilinear_table(grid, params["pos_embed"].squeeze(0), trained);
  };
  builder.take_blocks();
  builder.take_last_norm();
  reader.assume_layout("V-JEPA 1, by the size of its position table (layout = \"vjepa2\" gives V-JEPA 2)");
  return builder.finish(vjepa_view(reader, static_cast<int>(trained.rows * builder.vit.patch)));
}

void take_jepa_modalities(nn::WeightReader& reader, VitBuilder& builder) {
  const std::int64_t width = builder.sizes.width;
  const std::int64_t patch = builder.vit.patch;
  const auto embedding = [&](const std::string& name) {
    return builder.layers().vector({name, name}, {1, 1, width}, nn::Fill::zeros);
  };
  const std::string layer = "patch_embed_img.proj";
  builder.vit.modalities = {
      .video_embedding = embedding("video_mod_embed"),
      .image_embedding = embedding("img_mod_embed"),
      .image_patches = builder.patch_layer(
          {layer, layer}, reader.take(layer + ".weight", {width, 3, 1, patch, patch}, nn::Fill::lecun),
          /*has_bias=*/true)};
}

// Each quarter of the blocks ends in a norm of its own, but ViT-G's third quarter is two blocks longer.
void take_jepa_quarter_norms(VitBuilder& builder) {
  const int depth = static_cast<int>(builder.depth);
  for (int quarter = 1; quarter < 4; ++quarter) {
    const std::string name = fmt::format("norms_block.{}", quarter - 1);
    const int layer = depth == 48 && quarter == 3 ? 38 : depth * quarter / 4;
    builder.vit.layer_norms[layer] = builder.layers().norm({name, name}, builder.sizes.width,
                                                           builder.sizes.epsilon, nn::Weight::Role::constant);
  }
}

NetworkDefinition build_vjepa2_1(nn::WeightReader& reader) {
  const VitKeys keys{.last_norm = "norms_block.3"};
  VitBuilder builder(reader, keys, keys);
  begin_jepa(reader, builder);
  take_jepa_modalities(reader, builder);
  builder.vit.rotary_table = [width = builder.rotary_head_width(2), side = 256 / builder.vit.patch](
                                 const nn::Params&, TokenGrid grid) {
    return vjepa2_1_rotary_table(grid, width, side);
  };
  builder.take_blocks();
  take_jepa_quarter_norms(builder);
  builder.take_last_norm();
  const Setting* crop = stated_crop_size(reader, 384);
  return builder.finish(vjepa_view(reader, crop != nullptr ? read_size(*crop).height : 384));
}

NetworkDefinition build_vjepa2(nn::WeightReader& reader) {
  const bool by_transformers = reader.has("encoder.embeddings.patch_embeddings.proj.weight") ||
                               reader.has("encoder.layer.0.attention.proj.weight");
  VitBuilder builder(reader, {}, by_transformers ? vjepa_transformers_keys() : VitKeys{});
  begin_jepa(reader, builder);
  builder.vit.rotary_table = [width = builder.rotary_head_width(2)](const nn::Params&, TokenGrid grid) {
    return vjepa2_rotary_table(grid, width);
  };
  builder.take_blocks();
  builder.take_last_norm();
  if (!by_transformers) reader.assume_layout("V-JEPA 2's rotary code, which the keys do not show");
  UnknownViewKeys unknown;
  NetworkDefinition network =
      builder.finish(vjepa_view(reader, vjepa_crop_size(reader, builder.sizes.width, unknown)));
  network.unknown_view_keys = unknown;
  return network;
}

// transformers' classifier has an attentive pooler with the encoder's heads and epsilon.
HeadDefinition build_vjepa2_head(nn::WeightReader& reader, NetworkDefinition& network) {
  const std::string outside = "../";
  if (!reader.has(outside + "pooler.query_tokens")) return take_linear_head(reader, network, "head");
  AttentiveKeys keys{.query = outside + "pooler.query_tokens",
                     .blocks = outside + "pooler.self_attention_layers.",
                     .block = {.attention_norm = "layer_norm1",
                               .projection = "self_attn.out_proj",
                               .mlp_norm = "layer_norm2"},
                     .readout = outside + "pooler.cross_attention_layer.",
                     .readout_block = {.attention_norm = "layer_norm1", .mlp_norm = "layer_norm2"},
                     .classifier = outside + "classifier"};
  keys.block.split_qkv("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj");
  keys.readout_block.split_qkv("cross_attn.q_proj", "cross_attn.k_proj", "cross_attn.v_proj");
  const Json& config = reader.config().settings();
  return take_attentive_head(reader, network, keys, config["num_attention_heads"], config["layer_norm_eps"]);
}

// The moving average, which V-JEPA 2.1's distilled networks call `ema_encoder`.
bool is_jepa_target(const nn::NamedTensors& tensors, const std::string& prefix) {
  const auto first_ema = tensors.lower_bound("ema_encoder.");
  if (first_ema != tensors.end() && first_ema->first.starts_with("ema_encoder."))
    return prefix.starts_with("ema_encoder.");
  return ("." + prefix).find(".target_encoder.") != std::string::npos;
}

template <JepaVersion Version>
Architecture jepa_named(const std::string& name, const Names& sizes,
                        NetworkDefinition (*build)(nn::WeightReader&)) {
  const std::map<std::string, std::string> configs = {
      {"base", "hidden_size = 768\nnum_hidden_layers = 12"},
      {"large", "hidden_size = 1024\nnum_hidden_layers = 24"},
      {"huge", "hidden_size = 1280\nnum_hidden_layers = 32"},
      {"giant", "hidden_size = 1408\nnum_hidden_layers = 40\nintermediate_size = 6144"},
      {"gigantic", "hidden_size = 1664\nnum_hidden_layers = 48\nintermediate_size = 8192"}};
  Architecture architecture{
      .name = name,
      .family = Model::Family::video_transformer,
      .anchors = {"blocks.0.attn.qkv.bias"},
      .fits = [](const nn::WeightReader& reader) { return jepa_version(reader) == Version; },
      .unused = {"predictor.", "pos_embed", "head."},
      .is_evaluated = is_jepa_target,
      .layouts = {{.name = name}},
      .build = build};
  for (const std::string& size : sizes)
    architecture.sizes[fmt::format("{}_{}", name, size)] = configs.at(size);
  return architecture;
}

}  // namespace

Architecture vjepa_architecture() {
  return jepa_named<JepaVersion::one>("vjepa", {"large", "huge"}, build_vjepa);
}

Architecture vjepa2_architecture() {
  Architecture architecture =
      jepa_named<JepaVersion::two>("vjepa2", {"large", "huge", "giant"}, build_vjepa2);
  architecture.anchors.insert(architecture.anchors.end(), {"encoder.embeddings.patch_embeddings.proj.weight",
                                                           "encoder.layer.0.attention.proj.weight"});
  architecture.build_head = build_vjepa2_head;
  return architecture;
}

Architecture vjepa2_1_architecture() {
  return jepa_named<JepaVersion::two_one>("vjepa2_1", {"base", "large", "giant", "gigantic"}, build_vjepa2_1);
}

}  // namespace reelmark::models
