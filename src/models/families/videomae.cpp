// The VideoMAE ViT, with the keys of transformers or of its authors, and MVD's and UMT's forms of it.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "../linear_head.hpp"
#include "../vit_builder.hpp"
#include "reelmark/weights/stored_tensors.hpp"

namespace reelmark {
namespace {

// There is no key bias, since it would cancel in the softmax.
VitKeys videomae_authors_keys() { return {.block = {.qkv_biases = {"attn.q_bias", "", "attn.v_bias"}}}; }

VitKeys videomae_transformers_keys() {
  VitKeys keys{.patches = "embeddings.patch_embeddings.projection",
               .blocks = "encoder.layer.",
               .block = {.attention_norm = "layernorm_before",
                         .projection = "attention.output.dense",
                         .mlp_norm = "layernorm_after",
                         .expand = "intermediate.dense",
                         .contract = "output.dense"}};
  keys.block.split_qkv("attention.attention.query", "attention.attention.key", "attention.attention.value");
  return keys;
}

// transformers has stored the biases in two ways.
void choose_videomae_biases(nn::WeightReader& reader, VitKeys& keys) {
  const bool biased = reader.flag("qkv_bias", reader.config().flag_or("qv_bias", true));
  const Names two = {"attention.attention.q_bias", "", "attention.attention.v_bias"};
  if (reader.has(keys.blocks + "0." + two[0]) || reader.has(keys.blocks + "0." + two[2])) {
    keys.block.qkv_biases = two;
  } else if (!biased) {
    keys.block.qkv_biases = Names(3);
  }
}

// Its first row, of zeros and ones, tells MVD's table from VideoMAE's and from a learned one.
bool stores_factored_table(const nn::WeightReader& reader) {
  const at::Tensor stored = reader.stored("pos_embed");
  if (!stored.defined() || stored.dim() != 3 || stored.numel() == 0 || stored.size(2) % 16 != 0) return false;
  return aligned(stored.select(0, 0).select(0, 0))
      .to(at::kDouble)
      .equal(factored_table({}, stored.size(2)).select(0, 0));
}

bool is_mvd(const nn::WeightReader& reader) {
  return reader.has("down_img.weight") || reader.has("cls_token") || stores_factored_table(reader);
}

bool is_umt(const nn::WeightReader& reader) {
  return reader.measure({{"patch_embed.proj.weight", 2}}, 2) == 1;
}

// Returns the number of frames that the network was trained on.
std::int64_t choose_videomae_positions(nn::WeightReader& reader, bool by_authors, VitBuilder& builder) {
  Vit& vit = builder.vit;
  const std::int64_t width = builder.sizes.width;
  if (reader.layout() == "umt") {
    const bool video_text = reader.prefix().ends_with("vision_encoder.encoder.");
    const std::int64_t frames = reader.size("table_frames", video_text ? 4 : 8);
    const std::int64_t side = std::max<std::int64_t>(1, reader.size("image_size", 224) / vit.patch);
    const TokenGrid trained{
        .time = std::max<std::int64_t>(1, frames / vit.tubelet), .rows = side, .columns = side};
    vit.fixed_table = [=](TokenGrid grid) { return resampled_table(grid, width, trained); };
    reader.assume_layout(
        fmt::format("UMT's position table for {} frames, since a tubelet is one frame (layout = \"videomae\" "
                    "gives VideoMAE's)",
                    frames));
    return frames;
  }
  if (reader.layout() == "mvd") {
    if (width % 16 != 0)
      reader.config().reject("MVD's position table needs a width that is a multiple of 16");
    vit.fixed_table = [=](TokenGrid grid) { return factored_table(grid, width); };
    if (!reader.has("pos_embed"))
      reader.assume_layout("MVD's position table (layout = \"videomae\" gives VideoMAE's)");
  } else {
    vit.fixed_table = [=](TokenGrid grid) { return flat_table(grid, width); };
    if (by_authors) {
      reader.assume_layout("VideoMAE's position table (MVD has the same keys, and needs layout = \"mvd\")");
    }
  }
  return 16;
}

// As for finetuning, a pretrained encoder's last norm gives way to a fresh one after the mean.
// Only a classifier that was trained on the first token keeps it. Returns what a finetuned file must state.
Json take_videomae_pooling(nn::WeightReader& reader, bool by_authors, VitBuilder& builder) {
  constexpr auto role = nn::Weight::Role::last_norm;
  const std::int64_t width = builder.sizes.width;
  const std::string pooled_norm = reader.beside("fc_norm");
  const bool classifies = reader.has(reader.beside("classifier") + ".weight");
  bool takes_mean = reader.flag("use_mean_pooling", !reader.has("layernorm.weight")) || !classifies;
  if (reader.config().find("use_first_token") != nullptr) takes_mean = !reader.flag("use_first_token", false);
  // transformers has 1e-5 whatever its config says.
  const double pooled_epsilon = reader.optional_number("fc_norm_eps", by_authors ? 1e-6 : 1e-5);
  Vit& vit = builder.vit;
  LayerReader& layers = builder.layers();
  if (!takes_mean) {
    vit.pooling = Vit::Pooling::first_token;
    vit.last_norm =
        layers.norm({"norm", by_authors ? "norm" : "layernorm"}, width, builder.sizes.epsilon, role);
  } else if (classifies || reader.has(pooled_norm + ".weight") || reader.has(pooled_norm + ".bias")) {
    vit.last_norm = layers.norm({"fc_norm", pooled_norm}, width, pooled_epsilon, role);
  } else {
    vit.last_norm = layers.fresh_norm("fc_norm", width, pooled_epsilon, role);
  }
  return {{"use_first_token", !takes_mean}, {"fc_norm_eps", pooled_epsilon}};
}

NetworkDefinition build_videomae(nn::WeightReader& reader) {
  const bool by_authors = reader.has("blocks.0.norm1.weight") || reader.has("patch_embed.proj.weight");
  VitBuilder builder(reader, videomae_authors_keys(),
                     by_authors ? videomae_authors_keys() : videomae_transformers_keys());
  builder.read_sizes(reader.layout() == "umt" ? 1 : 2, by_authors ? 1e-6 : 1e-12);
  builder.take_tubelet_patches();
  if (reader.layout() == "mvd" && reader.has("cls_token")) {
    builder.vit.class_token = builder.layers().vector({"cls_token", "cls_token"}, {1, 1, builder.sizes.width},
                                                      nn::Fill::zeros, LayerReader::transformer_init);
  }
  builder.read_heads();
  if (!by_authors) choose_videomae_biases(reader, builder.keys);
  builder.take_blocks();
  const Json saved_config = take_videomae_pooling(reader, by_authors, builder);
  const std::int64_t frames = choose_videomae_positions(reader, by_authors, builder);
  return builder.finish(videomae_view(reader.config(), frames, 224), saved_config);
}

HeadDefinition build_videomae_head(nn::WeightReader& reader, NetworkDefinition& network) {
  HeadDefinition found = take_linear_head(reader, network, "classifier");
  // The authors' classifiers that pool by the first token have no fc_norm, and the keys do not show that.
  if (found.head || !reader.has(reader.beside("head") + ".weight")) return found;
  if (!reader.has(reader.beside("fc_norm") + ".weight") &&
      reader.config().find("use_first_token") == nullptr) {
    reader.config().reject(
        "the checkpoint has a head but no fc_norm; if the head was trained on the first token, set "
        "config.use_first_token = true");
  }
  return take_linear_head(reader, network, "head");
}

}  // namespace

Architecture videomae_architecture() {
  return {.name = "videomae",
          .family = Model::Family::video_transformer,
          .anchors = {"encoder.layer.0.layernorm_before.weight", "encoder.layer.0.layernorm_after.weight",
                      "blocks.0.attn.q_bias", "blocks.0.attn.v_bias"},
          .config_keys = {"hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
                          "patch_size", "tubelet_size", "image_size", "num_frames", "layer_norm_eps",
                          "hidden_act", "qkv_bias", "qv_bias", "use_mean_pooling", "use_first_token",
                          "fc_norm_eps", "table_frames"},
          .unused = {"classifier.", "head.", "layernorm.", "norm.", "decoder.", "encoder_to_decoder.",
                     "mask_token", "prototypes", "clip_decoder."},
          .sizes = {{"videomae_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                    {"videomae_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                    {"videomae_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                    {"videomae_huge", "hidden_size = 1280\nnum_hidden_layers = 32"}},
          .layouts = {{.name = "videomae"},
                      {.name = "mvd",
                       .shows = is_mvd,
                       .unused = {"pos_embed", "down_img.", "down_vid.", "decoder_img.", "decoder_vid."}},
                      {.name = "umt", .shows = is_umt}},
          .build = build_videomae,
          .build_head = build_videomae_head};
}

}  // namespace reelmark
