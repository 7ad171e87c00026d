// V-JEPA 2's encoder, with the keys of transformers or of Meta.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/heads.hpp"
#include "models/vit_builder.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

constexpr std::int64_t giant_width = 1408;

VitKeys vjepa_transformers_keys() {
  VitKeys keys{.patches = "encoder.embeddings.patch_embeddings.proj",
               .blocks = "encoder.layer.",
               .block = {.projection = "attention.proj"}};
  keys.block.split_qkv("attention.query", "attention.key", "attention.value");
  return keys;
}

// Other networks have Meta's keys too, and would run without an error and give nonsense.
void refuse_other_jepas(const nn::WeightReader& reader, std::int64_t width) {
  reader.refuse("cls_token", "a plain ViT with a class token");
  reader.refuse("video_mod_embed", "V-JEPA 2.1");
  // Files of V-JEPA 2 may carry an unused table, but only V-JEPA 1 has these sizes, and it has no ViT-g.
  const std::int64_t positions = reader.measure({{"pos_embed", 1}}, 0);
  const bool suggests_version_1 =
      positions == 8 * 14 * 14 || (positions == 8 * 24 * 24 && width != giant_width);
  if (!suggests_version_1 || reader.layout_is_stated()) return;
  fail<InputError>(
      "{}: has the position table of V-JEPA 1, which is not supported; if the network is V-JEPA 2, set "
      "layout = \"vjepa2\"",
      reader.checkpoint()->path.string());
}

// Meta's files do not state their resolution, and only the name of vitg-384.pt tells it from vitg.pt.
int vjepa_crop_size(nn::WeightReader& reader, std::int64_t width, UnknownViewKeys& unknown) {
  const Setting* stated = reader.option({.key = "crop_size",
                                         .help = "The default view crops frames to this size in pixels.",
                                         .values = "A whole number from 1",
                                         .fallback = 256});
  if (stated != nullptr) return read_size(*stated).height;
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

NetworkDefinition build_vjepa2(nn::WeightReader& reader) {
  const bool by_transformers = reader.has("encoder.embeddings.patch_embeddings.proj.weight") ||
                               reader.has("encoder.layer.0.attention.proj.weight");
  VitBuilder builder(reader, {}, by_transformers ? vjepa_transformers_keys() : VitKeys{});
  builder.read_sizes(2, 1e-6);
  refuse_other_jepas(reader, builder.sizes.width);
  builder.take_tubelet_patches();
  builder.read_heads({{1280, 16}, {giant_width, 22}, {1664, 26}});
  builder.read_activation();
  const std::int64_t head_width = builder.sizes.width / builder.sizes.heads;
  if (head_width % 2 != 0)
    reader.config().table().reject("the rotary code needs heads with an even number of channels");
  builder.read_qkv_bias();
  builder.take_blocks();

  Vit& vit = builder.vit;
  vit.rotary_table = [head_width](TokenGrid grid) { return vjepa2_rotary_table(grid, head_width); };
  vit.last_norm =
      builder.layers().norm({"norm", by_transformers ? "encoder.layernorm" : "norm"}, builder.sizes.width,
                            builder.sizes.epsilon, nn::Weight::Role::last_norm);
  vit.drops_odd_frames = true;
  vit.pooling = Vit::Pooling::mean_of_norm;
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

}  // namespace

Architecture vjepa2_architecture() {
  const auto is_target_encoder = [](const nn::NamedTensors& /*tensors*/, const std::string& prefix) {
    return ("." + prefix).find(".target_encoder.") != std::string::npos;
  };
  return {.name = "vjepa2",
          .family = Model::Family::video_transformer,
          .anchors = {"encoder.embeddings.patch_embeddings.proj.weight",
                      "encoder.layer.0.attention.proj.weight", "blocks.0.attn.qkv.bias"},
          .unused = {"predictor.", "pos_embed", "head."},
          .is_evaluated = is_target_encoder,
          .sizes = {{"vjepa2_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                    {"vjepa2_huge", "hidden_size = 1280\nnum_hidden_layers = 32"},
                    {"vjepa2_giant", "hidden_size = 1408\nnum_hidden_layers = 40\nintermediate_size = 6144"}},
          .layouts = {{.name = "vjepa2"}},
          .build = build_vjepa2,
          .build_head = build_vjepa2_head};
}

}  // namespace reelmark::models
