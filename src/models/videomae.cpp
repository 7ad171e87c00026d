// The VideoMAE ViT, with the keys of transformers or of its authors, and MVD's and UMT's forms of it.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "reelmark/weights/stored_tensors.hpp"
#include "vit.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;

const VitKeys transformers_keys = {.patches = "embeddings.patch_embeddings.projection",
                                   .blocks = "encoder.layer.",
                                   .attention_norm = "layernorm_before",
                                   .attention = "attention.attention",
                                   .projection = "attention.output.dense",
                                   .mlp_norm = "layernorm_after",
                                   .expand = "intermediate.dense",
                                   .contract = "output.dense"};

const VitKeys authors_keys = {.patches = "patch_embed.proj",
                              .blocks = "blocks.",
                              .attention_norm = "norm1",
                              .attention = "attn",
                              .projection = "attn.proj",
                              .mlp_norm = "norm2",
                              .expand = "mlp.fc1",
                              .contract = "mlp.fc2",
                              .class_token = "cls_token"};

// Its first row, of zeros and ones, tells MVD's table from VideoMAE's and from a learned one.
bool stores_factored_table(const Parameters& weights) {
  const at::Tensor stored = weights.stored("pos_embed");
  if (!stored.defined() || stored.dim() != 3 || stored.numel() == 0 || stored.size(2) % 16 != 0) return false;
  return aligned(stored.select(0, 0).select(0, 0))
      .to(at::kDouble)
      .equal(factored_table({}, stored.size(2)).select(0, 0));
}

bool is_mvd(const Parameters& weights) {
  return weights.has("down_img.weight") || weights.has("cls_token") || stores_factored_table(weights);
}

bool is_umt(const Parameters& weights) { return weights.measure({{"patch_embed.proj.weight", 2}}, 2) == 1; }

// Returns the number of frames that the network was trained on.
std::int64_t take_positions(Parameters& weights, bool by_authors, Vit& vit) {
  const VitSizes& sizes = vit.sizes;
  if (weights.layout() == "umt") {
    const bool video_text = weights.prefix().ends_with("vision_encoder.encoder.");
    const std::int64_t frames = weights.size("table_frames", video_text ? 4 : 8);
    const std::int64_t side = std::max<std::int64_t>(1, weights.size("image_size", 224) / sizes.patch);
    const TokenGrid trained{
        .time = std::max<std::int64_t>(1, frames / sizes.tubelet), .rows = side, .columns = side};
    vit.fixed_table = [trained](TokenGrid grid, std::int64_t width) {
      return resampled_table(grid, width, trained);
    };
    weights.assume_layout(
        fmt::format("UMT's position table for {} frames, since a tubelet is one frame (layout = \"videomae\" "
                    "gives VideoMAE's)",
                    frames));
    return frames;
  }
  if (weights.layout() == "mvd") {
    if (sizes.width % 16 != 0)
      weights.config().reject("MVD's position table needs a width that is a multiple of 16");
    vit.fixed_table = factored_table;
    if (weights.has("cls_token"))
      vit.class_token = weights.take("cls_token", {1, 1, sizes.width}, Init::zeros);
    if (!weights.has("pos_embed"))
      weights.assume_layout("MVD's position table (layout = \"videomae\" gives VideoMAE's)");
  } else {
    vit.fixed_table = flat_table;
    if (by_authors) {
      weights.assume_layout("VideoMAE's position table (MVD has the same keys, and needs layout = \"mvd\")");
    }
  }
  return 16;
}

// As for finetuning, a pretrained encoder's last norm gives way to a fresh one after the mean.
// Only a classifier that was trained on the first token keeps it.
void take_pooling(Parameters& weights, bool by_authors, Vit& vit) {
  const std::int64_t width = vit.sizes.width;
  const std::string pooled_norm = weights.beside("fc_norm");
  const bool classifies = weights.has(weights.beside("classifier") + ".weight");
  vit.mean_pooling = weights.flag("use_mean_pooling", !weights.has("layernorm.weight")) || !classifies;
  if (weights.config().find("use_first_token") != nullptr)
    vit.mean_pooling = !weights.flag("use_first_token", false);
  // transformers has 1e-5 whatever its config says.
  const double pooled_epsilon = weights.optional_number("fc_norm_eps", by_authors ? 1e-6 : 1e-5);
  if (!vit.mean_pooling) {
    vit.last_norm = LayerNorm::take(weights, by_authors ? "norm" : "layernorm", width, vit.sizes.epsilon);
  } else if (classifies || weights.has(pooled_norm + ".weight") || weights.has(pooled_norm + ".bias")) {
    vit.last_norm = LayerNorm::take(weights, pooled_norm, width, pooled_epsilon);
  } else {
    vit.last_norm = {.weight = at::ones({width}), .bias = at::zeros({width}), .epsilon = pooled_epsilon};
  }
  vit.tuned_last_norm = vit.mean_pooling ? "fc_norm" : "norm";
  vit.tuned_config = {{"use_first_token", !vit.mean_pooling}, {"fc_norm_eps", pooled_epsilon}};
}

std::unique_ptr<VideoNetwork> build(Parameters& weights) {
  const bool by_authors = weights.has("blocks.0.norm1.weight") || weights.has("patch_embed.proj.weight");
  const VitKeys& keys = by_authors ? authors_keys : transformers_keys;
  Vit vit{.tuned_keys = &authors_keys};
  vit.take_sizes(weights, keys, weights.layout() == "umt" ? 1 : 2, by_authors ? 1e-6 : 1e-12);
  VitSizes& sizes = vit.sizes;
  const std::int64_t width = sizes.width;
  vit.kernel = weights.take(keys.patches + ".weight", {width, 3, sizes.tubelet, sizes.patch, sizes.patch},
                            Init::lecun);
  vit.kernel_bias = weights.take(keys.patches + ".bias", {width}, Init::zeros);
  sizes.heads = attention_heads(weights, width);
  for (std::int64_t i = 0; i < sizes.depth; ++i) {
    const std::string attention = keys.block(i) + keys.attention;
    TransformerBlock& block = vit.take_block(weights, keys);
    if (by_authors) {
      block.qkv_weights = {weights.take(attention + ".qkv.weight", {3 * width, width}, Init::lecun)};
      block.take_query_and_value_biases(weights, attention, width);
    } else {
      block.take_separate_qkv(weights, attention, width);
    }
  }
  take_pooling(weights, by_authors, vit);
  vit.take_view(weights.config(), take_positions(weights, by_authors, vit), 224);
  return frozen_vit(std::move(vit));
}

}  // namespace

Architecture videomae_architecture() {
  return {.name = "videomae",
          .family = Model::Family::transformer,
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
          .build = build};
}

}  // namespace reelmark
