// DINOv3's ViTs, with the keys of their authors, of transformers or of timm.
#include <ATen/ATen.h>

#include "models/families/vit_parts.hpp"

namespace reelmark::models {
namespace {

constexpr const char* dinov3_periods = "rope_embed.periods";

struct Dinov3Keys {
  VitKeys vit;
  Names swiglu;  // The layer with the SiLU, the one without, and the last.

  VitKeys with_mlp(bool is_gated) const {
    VitKeys keys = vit;
    if (is_gated)
      std::tie(keys.block.expand, keys.block.expand_linear, keys.block.contract) =
          std::tie(swiglu[0], swiglu[1], swiglu[2]);
    return keys;
  }
};

Dinov3Keys dinov3_authors_keys() {
  return {.vit = {.block = {.attention_scale = "ls1.gamma",
                            .mlp_scale = "ls2.gamma",
                            .qkv_bias_mask = "attn.qkv.bias_mask"},
                  .registers = "storage_tokens"},
          .swiglu = {"mlp.w1", "mlp.w2", "mlp.w3"}};
}

Dinov3Keys dinov3_timm_keys() {
  return {.vit = {.block = {.qkv_biases = {"attn.q_bias", "", "attn.v_bias"},
                            .attention_scale = "gamma_1",
                            .mlp_scale = "gamma_2"}},
          .swiglu = {"mlp.fc1_g", "mlp.fc1_x", "mlp.fc2"}};
}

Dinov3Keys dinov3_transformers_keys(const nn::WeightReader& reader) {
  VitKeys keys{.patches = "embeddings.patch_embeddings",
               .blocks = reader.has("model.layer.0.norm1.weight") ? "model.layer." : "layer.",
               .block = {.projection = "attention.o_proj",
                         .attention_scale = "layer_scale1.lambda1",
                         .expand = "mlp.up_proj",
                         .contract = "mlp.down_proj",
                         .mlp_scale = "layer_scale2.lambda1"},
               .class_token = "embeddings.cls_token",
               .registers = "embeddings.register_tokens"};
  keys.block.split_qkv("attention.q_proj", "attention.k_proj", "attention.v_proj");
  for (std::string& bias : keys.block.qkv_biases) {
    if (!reader.has(keys.blocks + "0." + bias)) bias.clear();
  }
  return {.vit = keys, .swiglu = {"mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}};
}

// Random weights take timm's keys, which say that there is no key bias.
Dinov3Keys dinov3_keys_in(const nn::WeightReader& reader) {
  if (reader.has("embeddings.cls_token") || reader.has("embeddings.patch_embeddings.weight"))
    return dinov3_transformers_keys(reader);
  return has_weight(reader, "blocks.0.gamma_1", true) ? dinov3_timm_keys() : dinov3_authors_keys();
}

bool is_dinov3(const nn::WeightReader& reader) {
  if (reader.has(dinov3_periods) || reader.has("storage_tokens")) return true;
  if (reader.has("embeddings.patch_embeddings.weight")) return reader.has("embeddings.cls_token");
  return kernel_axes(reader) == 4 && reader.has("cls_token") && reader.has("reg_token") &&
         !reader.has("pos_embed") && TimmConfig(reader).may_be("_dinov3");
}

// The authors' files store the periods, which their training rounded to 16 bits.
void take_dinov3_rotary(nn::WeightReader& reader, VitBuilder& builder) {
  const std::int64_t count = builder.rotary_head_width(4) / 4;
  const double base =
      reader.config().number("rope_theta", 100, {1, 1e9}, "The base of the rotary code's periods.");
  if (reader.has(dinov3_periods)) reader.refuse_chosen("rope_theta", "the checkpoint stores the periods");
  builder.layers().constant({dinov3_periods, dinov3_periods}, {count},
                            [&] { return at::pow(base, at::arange(count, at::kDouble) / count); });
  builder.vit.rotary_table = [](const nn::Params& params, TokenGrid grid) {
    return dinov3_rotary_table(grid, params[dinov3_periods]);
  };
  builder.vit.rotary_gap = 2 * count;
}

// timm pools by the mean unless it is told otherwise. That counts only where a head was trained on it.
std::string dinov3_pooling(nn::WeightReader& reader, const TimmConfig& timm) {
  if (!reader.has("blocks.0.gamma_1") || !reader.has("head.weight")) return "token";
  if (!timm.pooling.empty()) return timm.pooling;
  if (!reader.config().has("global_pool")) reader.assume("a head on the mean token, which is timm's default");
  return "avg";
}

NetworkDefinition build_dinov3(nn::WeightReader& reader) {
  const TimmConfig timm = supported_timm_config(reader);
  reader.refuse("cls_norm.weight", "a separate norm for the class token");
  const Dinov3Keys keys = dinov3_keys_in(reader);
  const std::string first = keys.vit.blocks + "0.";
  const bool is_gated = reader.config().flag("use_gated_mlp", reader.has(first + keys.swiglu[0] + ".weight"),
                                             "The MLPs are SwiGLU layers, as in the sizes S+, H+ and 7B.");
  VitBuilder builder(reader, dinov3_authors_keys().with_mlp(is_gated), keys.with_mlp(is_gated));
  builder.read_image_sizes(16, 1e-5);
  if (is_gated) builder.sizes.hidden *= 2;
  builder.read_heads({{1280, 20}, {4096, 32}}, timm.heads);
  builder.read_activation({is_gated ? "silu" : "gelu"});
  builder.read_qkv_bias(std::ranges::any_of(keys.vit.block.qkv_biases, [&](const std::string& bias) {
    return has_weight(reader, first + bias, true);
  }));

  builder.take_image_patches(/*has_bias=*/true);
  builder.take_class_token();
  builder.take_registers(4);
  take_dinov3_rotary(reader, builder);
  builder.take_blocks();
  builder.take_last_norm();
  builder.vit.pooling = read_global_pool(reader, dinov3_pooling(reader, timm), {"token", "avg"});
  if (timm.name.empty() && reader.has("blocks.0.gamma_1"))
    reader.assume_layout("DINOv3's rotary code, which timm's keys do not show");
  return builder.finish({});
}

}  // namespace

Architecture dinov3_architecture() {
  return {.name = "dinov3",
          .family = Model::Family::image_transformer,
          .anchors = {"embeddings.patch_embeddings.weight", "embeddings.patch_embeddings.bias",
                      "blocks.0.ls1.gamma", "blocks.0.ls2.gamma", "blocks.0.gamma_1", "blocks.0.gamma_2"},
          .fits = is_dinov3,
          .model_types = {"dinov3_vit"},
          .unused = {"head.", "embeddings.mask_token", "mask_token", "local_cls_norm."},
          .is_evaluated = is_dino_teacher,
          .sizes =
              {{"dinov3_small", "hidden_size = 384\nnum_hidden_layers = 12"},
               {"dinov3_small_plus", "hidden_size = 384\nnum_hidden_layers = 12\nuse_gated_mlp = true"},
               {"dinov3_base", "hidden_size = 768\nnum_hidden_layers = 12"},
               {"dinov3_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
               {"dinov3_huge_plus", "hidden_size = 1280\nnum_hidden_layers = 32\nuse_gated_mlp = true"},
               {"dinov3_7b",
                "hidden_size = 4096\nnum_hidden_layers = 40\nuse_gated_mlp = true\nintermediate_size = 8192\n"
                "qkv_bias = false"}},
          .layouts = {{.name = "dinov3"}},
          .build = build_dinov3};
}

}  // namespace reelmark::models
