#include "models/families/codebases.hpp"

#include "models/model_type.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

Json timm_object(const Json& config, const char* key) {
  Json found = config.value(key, Json());
  return found.is_object() ? found : Json::object();
}

// Those that TimmConfig reads, that the weights show, or that matter only in training.
bool is_known_timm_argument(const std::string& key) {
  static const Names known = {
      "act_layer",      "global_pool", "num_heads",       "class_token", "depth",       "dynamic_img_size",
      "embed_dim",      "fc_norm",     "img_size",        "in_chans",    "init_values", "mlp_ratio",
      "no_embed_class", "num_classes", "num_reg_tokens",  "patch_size",  "pre_norm",    "ref_feat_shape",
      "qkv_bias",       "reg_tokens",  "swiglu_align_to", "weight_init"};
  return key.find("drop") != std::string::npos || std::ranges::count(known, key) > 0;
}

}  // namespace

VitKeys openai_keys() {
  return {.patches = "conv1",
          .blocks = "transformer.resblocks.",
          .block = {.attention_norm = "ln_1",
                    .qkv_weights = {"attn.in_proj_weight"},
                    .qkv_biases = {"attn.in_proj_bias"},
                    .projection = "attn.out_proj",
                    .mlp_norm = "ln_2",
                    .expand = "mlp.c_fc",
                    .contract = "mlp.c_proj"},
          .class_token = "class_embedding",
          .table = "positional_embedding",
          .first_norm = "ln_pre",
          .last_norm = "ln_post",
          .has_batch_axis = false};
}

VitKeys transformers_clip_keys() {
  VitKeys keys{.patches = "embeddings.patch_embedding",
               .blocks = "encoder.layers.",
               .block = {.attention_norm = "layer_norm1",
                         .projection = "self_attn.out_proj",
                         .mlp_norm = "layer_norm2"},
               .class_token = "embeddings.class_embedding",
               .table = "embeddings.position_embedding.weight",
               .first_norm = "pre_layrnorm",  // transformers spells it so.
               .last_norm = "post_layernorm",
               .has_batch_axis = false};
  keys.block.split_qkv("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj");
  return keys;
}

VitKeys transformers_vit_keys() {
  VitKeys keys{.patches = "embeddings.patch_embeddings.projection",
               .blocks = "encoder.layer.",
               .block = {.attention_norm = "layernorm_before",
                         .projection = "attention.output.dense",
                         .mlp_norm = "layernorm_after",
                         .expand = "intermediate.dense",
                         .contract = "output.dense"},
               .class_token = "embeddings.cls_token",
               .registers = "embeddings.register_tokens",
               .table = "embeddings.position_embeddings",
               .last_norm = "layernorm"};
  keys.block.split_qkv("attention.attention.query", "attention.attention.key", "attention.attention.value");
  return keys;
}

std::int64_t kernel_axes(const nn::WeightReader& reader, const VitKeys& keys) {
  const at::Tensor kernel = reader.stored(keys.patches + ".weight");
  return kernel.defined() ? kernel.dim() : 0;
}

bool is_dino_teacher(const nn::NamedTensors& tensors, const std::string& prefix) {
  const std::size_t teacher = prefix.find("teacher.backbone.");
  if (teacher == std::string::npos) return false;
  const std::string head = prefix.substr(0, teacher) + "teacher.dino_head.";
  const auto next = tensors.lower_bound(head);
  return next != tensors.end() && next->first.starts_with(head);
}

bool has_own_timm_config(const nn::Checkpoint& checkpoint) {
  const std::string file = checkpoint.path.filename();
  return is_timm_config(checkpoint.config) &&
         (is_directory(checkpoint.path) || file == "model.safetensors" || file == "pytorch_model.bin");
}

TimmConfig::TimmConfig(const nn::WeightReader& reader) {
  const nn::Checkpoint* checkpoint = reader.checkpoint();
  // A finetuned file describes itself, whatever lies beside it.
  if (checkpoint == nullptr || checkpoint->texts.contains(network_text) || !has_own_timm_config(*checkpoint))
    return;
  const Json& config = checkpoint->config;
  const Json arguments = timm_object(config, "model_args");
  name = to_plain_text(config.at("architecture"));
  pooling = to_plain_text(config.value("global_pool", arguments.value("global_pool", Json(""))));
  activation = to_plain_text(arguments.value("act_layer", Json(has("_quickgelu") ? "quick_gelu" : "")));
  rotary_grid = arguments.value("ref_feat_shape", Json());
  if (activation == "gelu_tanh") activation = "gelu_pytorch_tanh";
  if (const Json count = arguments.value("num_heads", Json()); count.is_number_integer())
    heads = count.get<std::int64_t>();
}

TimmConfig supported_timm_config(const nn::WeightReader& reader, const Names& activations) {
  TimmConfig timm(reader);
  if (timm.name.empty()) return timm;
  const auto refuse = [&](const std::string& what) {
    fail<InputError>("{}: timm's {} is not built in; export the network instead",
                     reader.checkpoint()->path.string(), what);
  };
  const auto starts = [&](const char* start) { return timm.name.starts_with(start); };
  // A post-norm block and a rotary code leave no trace in the keys.
  if (std::ranges::none_of(std::array{"vit_", "deit", "flexivit_", "eva_large_"}, starts) ||
      timm.has("_rpn") || timm.has("_rope"))
    refuse(timm.name);
  if (std::ranges::count(Names{"", "token", "avg", "map"}, timm.pooling) == 0)
    refuse(fmt::format("{} with global_pool = '{}'", timm.name, timm.pooling));
  if (!timm.activation.empty() && std::ranges::count(activations, timm.activation) == 0)
    refuse(fmt::format("{} with act_layer '{}'", timm.name, timm.activation));
  const Json arguments = timm_object(reader.checkpoint()->config, "model_args");
  for (const auto& [key, value] : arguments.items()) {
    if (!is_known_timm_argument(key)) refuse(fmt::format("{} with {} = {}", timm.name, key, to_text(value)));
  }
  // The table of an oblong grid may have a square number of rows.
  const Json size = reader.checkpoint()->preprocessor.value("input_size", Json());
  if (size.is_array() && size.size() == 3 && size[1] != size[2] && reader.has("pos_embed"))
    refuse(fmt::format("{} for the oblong input_size {}", timm.name, to_text(size)));
  return timm;
}

}  // namespace reelmark::models
