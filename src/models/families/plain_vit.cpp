// The plain ViT for images, with the keys of transformers or of timm, and the variants that timm's class has.
#include "models/families/vit_parts.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

bool is_plain_vit(const nn::WeightReader& reader) {
  return std::ranges::any_of(std::array{VitKeys{}, transformers_vit_keys()}, [&](const VitKeys& keys) {
    return kernel_axes(reader, keys) == 4 && reader.has(keys.table);
  });
}

Names vit_activations() { return {"gelu", "quick_gelu", "gelu_pytorch_tanh"}; }

// timm's copies of CLIP, which have a norm before the blocks, exist with both activations.
void read_vit_activation(nn::WeightReader& reader, const TimmConfig& timm, VitBuilder& builder) {
  const bool is_open =
      builder.vit.first_norm && timm.activation.empty() && !reader.config().has("hidden_act");
  if (is_open && timm.name.empty()) {
    fail<InputError>(
        "{}: has the keys of timm's CLIP, and no file says which activation it was trained with; set "
        "config.hidden_act to \"quick_gelu\" or \"gelu\"",
        reader.checkpoint()->path.string());
  }
  if (is_open) reader.assume("gelu, as timm does, although OpenAI's weights were trained with quick_gelu");
  Names allowed = vit_activations();
  if (!timm.activation.empty()) std::iter_swap(allowed.begin(), std::ranges::find(allowed, timm.activation));
  builder.read_activation(allowed);
}

// timm calls the last norm `fc_norm` if it follows the pooling.
void take_vit_pooling(nn::WeightReader& reader, const TimmConfig& timm, VitBuilder& builder) {
  Vit& vit = builder.vit;
  const bool norm_follows = reader.has("fc_norm.weight") || reader.has("fc_norm.bias");
  const bool has_class_token = !vit.class_token.empty();
  std::string fallback = timm.pooling;
  if (fallback.empty()) fallback = has_class_token && !norm_follows ? "token" : "avg";
  vit.pooling = read_global_pool(reader, fallback, has_class_token ? Names{"token", "avg"} : Names{"avg"});
  if (norm_follows) builder.names.last_norm = builder.keys.last_norm = "fc_norm";
  if (norm_follows && vit.pooling == Vit::Pooling::mean_of_norm) vit.pooling = Vit::Pooling::norm_of_mean;
  builder.take_last_norm();
}

// transformers' processor for ViT takes a single `size` to mean a square, and not a short side.
Json square_resize(const nn::WeightReader& reader) {
  const Json& stated = reader.checkpoint()->preprocessor;
  const Json size = stated.value("size", Json());
  if (!size.is_number() || stated.value("do_resize", Json()) == false) return Json::object();
  Json keys = {{"resize", Json::array({size, size})}};
  if (!stated.contains("crop_size")) keys["crop"] = size;
  return keys;
}

NetworkDefinition build_plain_vit(nn::WeightReader& reader) {
  const TimmConfig timm = supported_timm_config(reader, vit_activations());
  const bool by_transformers =
      reader.has("embeddings.cls_token") || reader.has("embeddings.position_embeddings");
  for (const char* key : {"dist_token", "embeddings.distillation_token"})
    reader.refuse(key, "DeiT's distillation token");
  reader.refuse("attn_pool.latent", "attention pooling in a plain ViT");
  VitBuilder builder(reader, {}, by_transformers ? transformers_vit_keys() : VitKeys{});
  const bool has_first_norm = reader.has("norm_pre.weight");
  const double timm_epsilon = has_first_norm ? 1e-5 : 1e-6;
  builder.read_image_sizes(16, by_transformers ? 1e-12 : timm_epsilon);
  builder.read_heads({{1152, 16}, {1280, 16}, {1408, 16}, {1664, 16}}, timm.heads);

  builder.take_image_patches(!has_first_norm || reader.has("patch_embed.proj.bias"));
  if (by_transformers || has_weight(reader, "cls_token", true)) builder.take_class_token();
  builder.take_registers(0);
  const std::int64_t side = builder.read_square_table_side(builder.vit.prefix_tokens(), 224);
  builder.take_square_table(side, read_resampling(reader, {.antialias = !by_transformers}));
  if (has_first_norm) builder.take_first_norm();

  read_vit_activation(reader, timm, builder);
  builder.read_qkv_bias(by_transformers || has_weight(reader, "blocks.0.attn.qkv.bias", true));
  if (has_layer_scale(reader, "blocks.0.ls1.gamma")) {
    builder.names.block.attention_scale = builder.keys.block.attention_scale = "ls1.gamma";
    builder.names.block.mlp_scale = builder.keys.block.mlp_scale = "ls2.gamma";
  }
  builder.take_blocks();
  take_vit_pooling(reader, timm, builder);

  if (by_transformers) {
    NetworkDefinition network = builder.finish(squashed_view(reader, Filter::bilinear));
    network.stated_view = square_resize(reader);
    return network;
  }
  if (timm.name.empty())
    reader.assume_layout("timm's pre-norm blocks with no rotary code, which the keys do not show");
  const int pixels = static_cast<int>(side * builder.vit.patch);
  return builder.finish({.short_side = pixels * 256 / 224, .crop = {.height = pixels, .width = pixels}});
}

}  // namespace

Architecture vit_architecture() {
  return {.name = "vit",
          .family = Model::Family::image_transformer,
          .anchors = {"embeddings.cls_token", "embeddings.position_embeddings", "blocks.0.attn.qkv.weight",
                      "blocks.0.attn.proj.weight"},
          .fits = is_plain_vit,
          .unused = {"classifier.", "head.", "pooler.", "embeddings.mask_token", "mask_token", "decoder_"},
          .sizes = {{"vit_tiny", "hidden_size = 192\nnum_hidden_layers = 12"},
                    {"vit_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                    {"vit_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {"vit_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                    {"vit_huge", "hidden_size = 1280\nnum_hidden_layers = 32\npatch_size = 14"}},
          .layouts = {{.name = "vit"}},
          .build = build_plain_vit,
          .build_head = take_classifier_or_head};
}

}  // namespace reelmark::models
