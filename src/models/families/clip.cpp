// The vision tower of CLIP or ViCLIP, with the keys of OpenAI or of transformers.
#include <ATen/ATen.h>

#include <boost/algorithm/string/predicate.hpp>

#include "core/files.hpp"
#include "models/families/codebases.hpp"
#include "models/families/origins.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

struct ClipSizes {
  std::int64_t width = 0;
  std::int64_t depth = 0;
  std::int64_t patch = 0;
  int side = 0;  // In pixels.
};

struct ClipOrigin {
  bool has_quick_gelu = true;  // Unless the config says otherwise.
  std::optional<std::int64_t> heads;
  Json pixels = Json::object();  // As view keys.
};

Json member_of(const Json& json, const char* key) {
  return json.is_object() ? json.value(key, Json()) : Json();
}

// The view's `resize` for OpenCLIP's resize_mode, or null for the default resize of the short side.
Json resize_of(const Json& mode, const nn::Checkpoint& checkpoint, const ClipSizes& sizes) {
  if (mode == "longest") {
    fail<InputError>("{}: was trained with resize_mode = 'longest', which pads the frames, and no view does",
                     checkpoint.path.string());
  }
  return mode == "squash" ? Json::array({sizes.side, sizes.side}) : Json();
}

// OpenCLIP's configs leave out the values that ViT-B/16 has.
bool describes_clip(const Json& vision, const ClipSizes& sizes) {
  return vision.is_object() && vision.value("width", Json(768)) == sizes.width &&
         vision.value("layers", Json(12)) == sizes.depth &&
         vision.value("patch_size", Json(16)) == sizes.patch;
}

std::optional<ClipOrigin> by_open_clip_config(const nn::Checkpoint& checkpoint, const ClipSizes& sizes) {
  const Json model = member_of(checkpoint.open_clip_config, "model_cfg");
  const Json vision = member_of(model, "vision_cfg");
  if (!describes_clip(vision, sizes)) return {};
  if (const Json pooling = vision.value("pool_type", Json("tok")); pooling != "tok") {
    fail<InputError>(
        "{}: its open_clip_config.json has pool_type = {}, and only the class token is supported",
        checkpoint.path.string(), to_text(pooling));
  }
  const Json head_width = vision.value("head_width", Json(64));
  const Json pixels = member_of(checkpoint.open_clip_config, "preprocess_cfg");
  const bool has_head_width = head_width.is_number_integer() && head_width > 0;
  return ClipOrigin{.has_quick_gelu = member_of(model, "quick_gelu") == true,
                    .heads = has_head_width ? sizes.width / head_width.get<std::int64_t>() : 0,
                    .pixels = {{"mean", member_of(pixels, "mean")},
                               {"std", member_of(pixels, "std")},
                               {"resize", resize_of(member_of(pixels, "resize_mode"), checkpoint, sizes)}}};
}

std::optional<ClipOrigin> by_open_clip_arguments(const nn::Checkpoint& checkpoint, const ClipSizes& sizes) {
  nn::ScriptArguments arguments = checkpoint.arguments;
  if (!arguments.contains("force_quick_gelu")) return {};
  const bool is_quick =
      arguments["force_quick_gelu"] == "1" || boost::contains(arguments["model"], "quickgelu");
  // Its releases differ in the activation that they give OpenAI's weights, and a hub's model brings its own.
  if (!is_quick && (arguments["pretrained"] == "openai" || boost::contains(arguments["model"], ":")))
    return {};
  const auto numbers = [&](const char* key) {
    const Json list = Json::parse(arguments[key].substr(0, 100), nullptr, false);
    return list.is_array() ? list : Json();
  };
  return ClipOrigin{.has_quick_gelu = is_quick,
                    .pixels = {{"mean", numbers("image_mean")},
                               {"std", numbers("image_std")},
                               {"resize", resize_of(arguments["image_resize_mode"], checkpoint, sizes)}}};
}

// OpenAI publishes TorchScript archives, which store their sizes as tensors, and so do their state dicts.
bool is_by_openai(const nn::WeightReader& reader) {
  if (reader.has("../input_resolution") || reader.has("../context_length")) return true;
  const std::vector<fs::path>& files = reader.checkpoint()->files;
  if (files.size() != 1 || nn::contents_of(files[0]) != nn::Contents::torchscript) return false;
  // An archive ends with the names of its records, which are those of its classes' packages.
  const InputFile archive(files[0]);
  const std::size_t tail = std::min<std::size_t>(archive.size(), 4 << 20);
  return !boost::contains(archive.read(archive.size() - tail, tail), "__torch__/open_clip/");
}

bool is_viclip(const nn::WeightReader& reader) {
  const at::Tensor kernel = reader.stored("conv1.weight");
  return reader.has("temporal_positional_embedding") || (kernel.defined() && kernel.dim() == 5);
}

// Empty for ViT-B, L, H and bigG at their standard sizes, which are published with both activations.
std::optional<bool> published_quick_gelu(const ClipSizes& sizes) {
  if (sizes.width == 1024 && sizes.side == 336) return true;
  if (sizes.width == 896 || sizes.width == 1408 ||
      (sizes.width == 768 && sizes.patch == 32 && sizes.side == 256))
    return false;
  return {};
}

// OpenAI's CLIP and OpenCLIP have the same keys, so this goes by whatever else their scripts save.
// Throws InputError if neither the config nor anything else tells the activation.
ClipOrigin clip_origin(nn::WeightReader& reader, const ClipSizes& sizes) {
  const nn::Checkpoint* checkpoint = reader.checkpoint();
  // transformers has QuickGELU unless its config names another.
  if (checkpoint == nullptr || (checkpoint->config.contains("model_type") && !reader.has("conv1.weight")))
    return {};
  if (checkpoint->texts.contains(network_text) || is_by_openai(reader)) return {};
  if (const auto origin = by_open_clip_config(*checkpoint, sizes)) return *origin;
  if (const auto origin = by_open_clip_arguments(*checkpoint, sizes)) return *origin;
  if (reader.config().has("hidden_act")) return {};
  if (is_viclip(reader)) {
    reader.assume("ViCLIP's quick_gelu");
    return {};
  }
  if (const std::optional<bool> is_quick = published_quick_gelu(sizes)) {
    reader.assume(
        fmt::format("{}, as in the published networks of this size", *is_quick ? "quick_gelu" : "gelu"));
    return {.has_quick_gelu = *is_quick};
  }
  fail<InputError>(
      "{}: OpenAI's CLIP and OpenCLIP both have these keys, and no file says which activation they were "
      "trained with; set config.hidden_act to \"quick_gelu\" (OpenAI, and OpenCLIP's -quickgelu models) or "
      "\"gelu\" (the rest of OpenCLIP)",
      checkpoint->path.string());
}

constexpr const char* viclip_time_table = "temporal_positional_embedding";

// Returns the default view, which has the frames and the size of the tables.
View take_clip_embedding(nn::WeightReader& reader, VitBuilder& builder) {
  Vit& vit = builder.vit;
  LayerReader& layers = builder.layers();
  const std::int64_t width = builder.sizes.width;
  const std::int64_t patch = vit.patch;
  const std::string kernel = builder.keys.patches + ".weight";
  const bool for_images = reader.has(kernel) && reader.stored(kernel).dim() == 4;
  if (for_images && std::exchange(vit.tubelet, 1) != 1)
    reader.refuse_chosen("tubelet_size", "the patches are of single frames");
  builder.add_patches(for_images
                          ? reader.take(kernel, {width, 3, patch, patch}, nn::Fill::lecun).unsqueeze(2)
                          : reader.take(kernel, {width, 3, vit.tubelet, patch, patch}, nn::Fill::lecun),
                      /*has_bias=*/false);
  builder.take_class_token();
  const std::int64_t side = builder.read_square_table_side(1, 224);
  vit.prefix_rows = 1;  // A table without the class token's row is misshapen.
  builder.take_table(side * side);
  const bool has_time = reader.has(viclip_time_table);
  const std::int64_t steps = reader.measure({{viclip_time_table, 1}}, 8);
  if (has_time) layers.vector({viclip_time_table, viclip_time_table}, {1, steps, width}, nn::Fill::zeros);
  vit.learned_table = [space = builder.names.table, has_time](const nn::Params& params, TokenGrid grid) {
    return clip_table(grid, params[space], has_time ? params[viclip_time_table] : at::Tensor());
  };
  builder.take_first_norm();
  return videomae_view(reader, steps * vit.tubelet, static_cast<int>(side * patch));
}

NetworkDefinition build_clip(nn::WeightReader& reader) {
  const bool by_transformers = reader.has("embeddings.class_embedding") || reader.has("pre_layrnorm.weight");
  VitBuilder builder(reader, openai_keys(), by_transformers ? transformers_clip_keys() : openai_keys());
  builder.read_sizes(1, 1e-5);
  const View view = take_clip_embedding(reader, builder);

  const ClipOrigin origin = clip_origin(reader, {.width = builder.sizes.width,
                                                 .depth = builder.depth,
                                                 .patch = builder.vit.patch,
                                                 .side = view.crop.width});
  builder.read_heads({{1280, 16}, {1408, 16}, {1664, 16}, {1792, 16}}, origin.heads);
  builder.read_activation(origin.has_quick_gelu ? Names{"quick_gelu", "gelu"} : Names{"gelu", "quick_gelu"});
  builder.take_blocks();

  builder.vit.pooling = Vit::Pooling::first_token;
  builder.take_last_norm();
  NetworkDefinition network = builder.finish(view);
  network.stated_view = origin.pixels;
  return network;
}

}  // namespace

Architecture clip_architecture() {
  return {.name = "clip",
          .family = Model::Family::video_transformer,
          .anchors = {"ln_pre.weight", "ln_post.weight", "pre_layrnorm.weight", "pre_layrnorm.bias"},
          .fits = [](const nn::WeightReader& reader) { return !is_perception_encoder(reader); },
          .model_types = {"clip_vision_model"},
          .unused = {"proj", "visual_projection.", "head.", "embeddings.position_ids"},
          .layouts = {{.name = "clip",
                       .colours = "channels = 'rgb'\nmean = [0.48145466, 0.4578275, 0.40821073]\n"
                                  "std = [0.26862954, 0.26130258, 0.27577711]"}},
          .build = build_clip};
}

}  // namespace reelmark::models
