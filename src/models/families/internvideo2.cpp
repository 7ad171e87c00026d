// InternVideo2's video encoder, with the keys of its authors.
#include "models/families/origins.hpp"
#include "models/families/vit_parts.hpp"

namespace reelmark::models {
namespace {

constexpr double internvideo2_pool_epsilon = 1e-5;

VitKeys internvideo2_keys(const std::string& scale) {
  return {.block = {.qkv_biases = {},
                    .attention_scale = "ls1." + scale,
                    .mlp_scale = "ls2." + scale,
                    .qk_norms = {"attn.q_norm", "attn.k_norm"}}};
}

// The table's size does not tell its frames from its side, but every published network has 224 pixels.
TokenGrid take_internvideo2_table(nn::WeightReader& reader, VitBuilder& builder) {
  reader.refuse("pos_embed_spatial", "a position table that is split into space and time");
  const std::optional<std::int64_t> saved = script_argument(reader, "input_size");
  if (reader.checkpoint() != nullptr && !saved && !reader.config().has("image_size"))
    reader.assume("a position table for frames of 224 pixels");
  const TokenGrid trained = builder.read_table_grid(1, saved.value_or(224), 8);
  builder.vit.learned_table = [cells = builder.take_table(trained.count()), trained](const nn::Params& params,
                                                                                     TokenGrid grid) {
    return resampled_table(grid, cells(params), trained);
  };
  return trained;
}

// A pretrained encoder has no `fc_norm`, so it gets the fresh one that its finetuning starts with.
void take_internvideo2_pool(nn::WeightReader& reader, VitBuilder& builder) {
  const std::int64_t width = builder.sizes.width;
  const std::string attention = "clip_projector.cross_attn.";
  const std::int64_t outputs = read_projection_width(
      reader, reader.measure({{attention + "proj.weight", 0}, {attention + "proj.bias", 0}}, 768));
  LayerReader& layers = builder.layers();
  const auto input_norm = [&](const char* part) {
    const std::string name = std::string("clip_projector.norm1_") + part;
    return layers.norm({name, name}, width, internvideo2_pool_epsilon);
  };
  const BlockKeys keys{.qkv_weights = {"q.weight", "k.weight", "v.weight"},
                       .qkv_biases = {"q_bias", "k_bias", "v_bias"}};
  constexpr auto role = nn::Weight::Role::last_norm;
  builder.vit.pool = {
      .input_norms = std::array{input_norm("q"), input_norm("k"), input_norm("v")},
      .heads = read_pool_heads(reader, width, 16),
      .qkv = layers.qkv({attention, attention}, keys, keys, width),
      .projection = layers.linear({attention + "proj", attention + "proj"}, outputs, width),
      .output_norm = reader.has("fc_norm.weight") || reader.has("fc_norm.bias")
                         ? layers.norm({"fc_norm", "fc_norm"}, outputs, internvideo2_pool_epsilon, role)
                         : layers.fresh_norm("fc_norm", outputs, internvideo2_pool_epsilon, role)};
  builder.vit.pooling = Vit::Pooling::attention;
  builder.vit.feature_width = outputs;
}

NetworkDefinition build_internvideo2(nn::WeightReader& reader) {
  // transformers renames `gamma` when it saves a model.
  VitBuilder builder(reader, internvideo2_keys("gamma"),
                     internvideo2_keys(reader.has("blocks.0.ls1.weight") ? "weight" : "gamma"));
  builder.sizes.has_rms_norms = true;
  builder.read_sizes(1, 1e-6, 14);
  builder.read_heads({{1408, 16}, {3200, 25}});
  builder.read_activation();
  builder.take_tubelet_patches();
  builder.take_class_token();
  const TokenGrid trained = take_internvideo2_table(reader, builder);
  builder.take_blocks();
  take_internvideo2_pool(reader, builder);

  // The authors test on four clips that each span the video, with three crops.
  View view = View::videomae_ssv2();
  view.clips = 4;
  view.frames = read_view_frames(reader, "num_frames", trained.time * builder.vit.tubelet);
  view.short_side = view.crop.height = view.crop.width = static_cast<int>(trained.rows * builder.vit.patch);
  return builder.finish(view);
}

}  // namespace

Architecture internvideo2_architecture() {
  return {
      .name = "internvideo2",
      .family = Model::Family::video_transformer,
      .anchors = {"blocks.0.attn.q_norm.weight", "blocks.0.attn.k_norm.weight"},
      .fits = [](const nn::WeightReader& reader) { return kernel_axes(reader) == 5; },
      .unused = {"head.", "img_pos_embed", "clip_pos_embed", "clip_img_pos_embed", "mae_pos_embed",
                 "clip_decoder.", "final_clip_decoder.", "mae_decoder."},
      .sizes = {{"internvideo2_small", "hidden_size = 384\nnum_hidden_layers = 12"},
                {"internvideo2_base", "hidden_size = 768\nnum_hidden_layers = 12"},
                {"internvideo2_large", "hidden_size = 1024\nnum_hidden_layers = 24"},
                {"internvideo2_1b", "hidden_size = 1408\nnum_hidden_layers = 40\nintermediate_size = 6144"},
                {"internvideo2_6b", "hidden_size = 3200\nnum_hidden_layers = 48"}},
      .layouts = {{.name = "internvideo2"}},
      .build = build_internvideo2};
}

}  // namespace reelmark::models
