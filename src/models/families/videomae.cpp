// The VideoMAE ViT, with the keys of transformers or of its authors, and MVD's and UMT's forms of it.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "models/families/codebases.hpp"
#include "models/families/origins.hpp"
#include "models/heads.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

// There is no key bias, since it would cancel in the softmax.
VitKeys videomae_authors_keys() { return {.block = {.qkv_biases = {"attn.q_bias", "", "attn.v_bias"}}}; }

// Image models such as ViT and EVA have the same blocks.
bool is_videomae(const nn::WeightReader& reader) {
  return kernel_axes(reader) != 4 && kernel_axes(reader, transformers_vit_keys()) != 4;
}

std::string mmaction2_name(const std::string& name) {
  std::string spelled = boost::replace_first_copy(name, "patch_embed.proj.", "patch_embed.projection.");
  boost::replace_first(spelled, "mlp.fc1.", "mlp.layers.0.0.");
  boost::replace_first(spelled, "mlp.fc2.", "mlp.layers.1.");
  return spelled;
}

std::string videomae_head_key(const nn::WeightReader& reader) {
  return reader.layout() == "mmaction2" ? "cls_head.fc_cls" : "head";
}

// transformers has stored the biases in two ways.
void choose_videomae_biases(nn::WeightReader& reader, VitBuilder& builder) {
  const Setting* alias = reader.option({.key = "qv_bias",
                                        .help = "This is another name for `qkv_bias`, which overrides it.",
                                        .values = "`true`, `false`",
                                        .fallback = true});
  const bool biased = builder.has_qkv_bias(alias == nullptr || alias->flag());
  VitKeys& keys = builder.keys;
  const Names two = {"attention.attention.q_bias", "", "attention.attention.v_bias"};
  if (reader.has(keys.blocks + "0." + two[0]) || reader.has(keys.blocks + "0." + two[2])) {
    keys.block.qkv_biases = two;
    for (const char* key : {"qkv_bias", "qv_bias"}) {
      if (!biased) reader.refuse_chosen(key, "the checkpoint has these biases");
    }
  } else if (!biased) {
    keys.block.qkv_biases = Names(3);
  }
}

// A script's `num_frames` and `input_size` are those of its last training.
std::int64_t trained_size(const nn::WeightReader& reader, const std::string& argument,
                          std::int64_t fallback) {
  const std::int64_t saved = script_argument(reader, argument).value_or(0);
  return saved > 0 ? saved : fallback;
}

// Returns the number of frames that the table was made for.
std::int64_t choose_videomae_positions(nn::WeightReader& reader, bool by_authors, VitBuilder& builder) {
  Vit& vit = builder.vit;
  const std::int64_t width = builder.sizes.width;
  if (reader.layout() == "umt") {
    const bool video_text = reader.prefix().ends_with("vision_encoder.encoder.");
    // Its pretraining makes a table for its own frames, and its finetuning resamples one of 8.
    const bool pretrained = reader.has("norm.weight") && !script_argument(reader, "use_mean_pooling");
    const std::int64_t fallback = video_text ? 4 : 8;
    const std::int64_t frames = reader.size(
        "table_frames", pretrained ? trained_size(reader, "num_frames", fallback) : fallback,
        "In the layout `umt`, the position table is made for this many frames and then resampled.");
    const std::int64_t side = builder.read_table_side(224);
    const TokenGrid trained{
        .time = std::max<std::int64_t>(1, frames / vit.tubelet), .rows = side, .columns = side};
    vit.fixed_table = [=](TokenGrid grid) {
      return resampled_table(grid, flat_table(trained, width), trained);
    };
    reader.assume_layout(
        fmt::format("UMT's position table for {} frames, since a tubelet is one frame (layout = \"videomae\" "
                    "gives VideoMAE's)",
                    frames));
    return frames;
  }
  if (reader.layout() == "mvd") {
    if (width % 16 != 0)
      reader.config().table().reject("MVD's position table needs a width that is a multiple of 16");
    vit.fixed_table = [=](TokenGrid grid) { return factored_table(grid, width); };
    if (!reader.has("pos_embed"))
      reader.assume_layout("MVD's position table (layout = \"videomae\" gives VideoMAE's)");
    return 16;
  }
  vit.fixed_table = [=](TokenGrid grid) { return flat_table(grid, width); };
  if (reader.layout() != "videomae" || reader.layout_is_stated()) return 16;
  if (may_be_mvd(reader)) {
    fail<InputError>(
        "{}: a finetuned VideoMAE and a finetuned MVD both have these keys, but not the same position table, "
        "and the file has no saved arguments that tell; set layout = \"videomae\" or layout = \"mvd\"",
        reader.checkpoint()->path.string());
  }
  if (by_authors && !reader.has("pos_embed"))
    reader.assume_layout("VideoMAE's position table (layout = \"mvd\" gives MVD's)");
  return 16;
}

// The authors' classifiers have `norm` in place of `fc_norm` if they were trained on the first token.
bool was_trained_on_first_token(const nn::WeightReader& reader) {
  if (!reader.has("norm.weight") || reader.has(reader.beside("fc_norm") + ".weight")) return false;
  // Pretraining may keep a head of its own, beside the encoder or with the mask token.
  if (reader.has("mask_token")) return false;
  const std::string head = reader.layout() == "mmaction2" ? reader.beside(videomae_head_key(reader)) : "head";
  return reader.has(head + ".weight") || script_argument(reader, "use_mean_pooling") == 0;
}

bool takes_first_token(nn::WeightReader& reader, bool by_authors, bool classifies) {
  const Options& config = reader.config();
  const bool pools = config.flag("use_mean_pooling", !reader.has("layernorm.weight"),
                                 "The feature is `fc_norm` of the mean token, and not the first token.");
  const bool is_stated = config.has("use_first_token") &&
                         (reader.is_chosen("use_first_token") || !reader.is_chosen("use_mean_pooling"));
  const bool stated = config.when(is_stated).flag(
      "use_first_token", false, "The feature is the first token, whatever the checkpoint's files suggest.");
  if (is_stated) {
    if (stated == pools) reader.refuse_chosen("use_mean_pooling", "use_first_token says otherwise");
    return stated;
  }
  if (classifies) return !pools;
  // The config of transformers' pretrained encoders does not pool either, and they are finetuned on the mean.
  const bool first =
      reader.is_chosen("use_mean_pooling") ? !pools : by_authors && was_trained_on_first_token(reader);
  if (first) config.record("use_first_token", true);
  return first;
}

// A pretrained encoder's last norm is replaced by a fresh one after the mean, as in finetuning, unless the
// network was trained on its first token. Returns the config that a finetuned file must state.
Json take_videomae_pooling(nn::WeightReader& reader, bool by_authors, VitBuilder& builder) {
  constexpr auto role = nn::Weight::Role::last_norm;
  const std::int64_t width = builder.sizes.width;
  const std::string pooled_norm = reader.beside("fc_norm");
  const bool classifies = reader.has(reader.beside("classifier") + ".weight");
  const bool takes_first = takes_first_token(reader, by_authors, classifies);
  // transformers has 1e-5 whatever its config says.
  const double pooled_epsilon = reader.optional_number("fc_norm_eps", by_authors ? 1e-6 : 1e-5, {0, 64},
                                                       "The norm after the mean adds this to the variance.");
  Vit& vit = builder.vit;
  LayerReader& layers = builder.layers();
  if (takes_first) {
    reader.refuse_chosen("fc_norm_eps", "the feature is the first token");
    vit.pooling = Vit::Pooling::first_token;
    vit.last_norm =
        layers.norm({"norm", by_authors ? "norm" : "layernorm"}, width, builder.sizes.epsilon, role);
  } else if (classifies || reader.has(pooled_norm + ".weight") || reader.has(pooled_norm + ".bias")) {
    vit.last_norm = layers.norm({"fc_norm", pooled_norm}, width, pooled_epsilon, role);
  } else {
    vit.last_norm = layers.fresh_norm("fc_norm", width, pooled_epsilon, role);
  }
  return {{"use_first_token", takes_first}, {"fc_norm_eps", pooled_epsilon}};
}

NetworkDefinition build_videomae(nn::WeightReader& reader) {
  const bool by_authors = reader.has("blocks.0.norm1.weight") || reader.has("patch_embed.proj.weight");
  VitBuilder builder(reader, videomae_authors_keys(),
                     by_authors ? videomae_authors_keys() : transformers_vit_keys());
  builder.read_sizes(reader.layout() == "umt" ? 1 : 2, by_authors ? 1e-6 : 1e-12);
  builder.take_tubelet_patches();
  if (reader.layout() == "mvd" && reader.has("cls_token")) {
    builder.vit.class_token = builder.layers().vector({"cls_token", "cls_token"}, {1, 1, builder.sizes.width},
                                                      nn::Fill::zeros, LayerReader::transformer_init);
  }
  builder.read_heads({{1280, 16}, {1408, 16}}, mmaction2_heads(reader));
  builder.read_activation();
  if (!by_authors) choose_videomae_biases(reader, builder);
  builder.take_blocks();
  const Json saved_config = take_videomae_pooling(reader, by_authors, builder);
  const std::int64_t frames = choose_videomae_positions(reader, by_authors, builder);
  // A stored table that differs from ours was learned, and is refused later as a left-over weight.
  const bool repeats_table = stores_table(reader, builder.vit.fixed_table);
  NetworkDefinition network =
      builder.finish(videomae_view(reader, trained_size(reader, "num_frames", frames),
                                   static_cast<int>(trained_size(reader, "input_size", 224))),
                     saved_config);
  if (repeats_table) network.unused = {"pos_embed"};
  network.stated_view = mmaction2_colours(reader);
  return network;
}

HeadDefinition build_videomae_head(nn::WeightReader& reader, NetworkDefinition& network) {
  HeadDefinition found = take_linear_head(reader, network, "classifier");
  const std::string head = videomae_head_key(reader);
  if (found.head || !reader.has(reader.beside(head) + ".weight")) return found;
  if (!reader.has(reader.beside("fc_norm") + ".weight") &&
      !reader.config().settings().contains("use_first_token")) {
    reader.config().table().reject(
        "the checkpoint has a head but no fc_norm; if the head was trained on the first token, set "
        "config.use_first_token = true");
  }
  return take_linear_head(reader, network, head);
}

}  // namespace

Architecture videomae_architecture() {
  return {
      .name = "videomae",
      .family = Model::Family::video_transformer,
      .anchors = {"encoder.layer.0.layernorm_before.weight", "encoder.layer.0.layernorm_after.weight",
                  "blocks.0.attn.q_bias", "blocks.0.attn.v_bias"},
      .fits = is_videomae,
      .model_types = {"VideoMAEv2"},
      .unused = {"classifier.", "head.", "layernorm.", "norm.", "decoder.", "encoder_to_decoder.",
                 "mask_token", "prototypes", "clip_decoder."},
      .sizes = {{"videomae_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                {"videomae_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                {"videomae_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                {"videomae_huge", "hidden_size = 1280\nnum_hidden_layers = 32"},
                {"videomae_giant",
                 "hidden_size = 1408\nnum_hidden_layers = 40\nintermediate_size = 6144\npatch_size = 14"}},
      .layouts = {{.name = "videomae"},
                  {.name = "mmaction2", .spell = mmaction2_name, .shows = is_mmaction2},
                  {.name = "mvd",
                   .shows = is_mvd,
                   .unused = {"pos_embed_", "down_img.", "down_vid.", "decoder_img.", "decoder_vid."}},
                  {.name = "umt", .shows = is_umt}},
      .build = build_videomae,
      .build_head = build_videomae_head};
}

}  // namespace reelmark::models
