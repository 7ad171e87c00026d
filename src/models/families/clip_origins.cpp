#include "models/families/origins.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "core/files.hpp"
#include "models/architecture.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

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
  return ClipOrigin{.has_quick_gelu = member_of(model, "quick_gelu") == true,
                    .heads = head_width.is_number_integer() && head_width > 0
                                 ? sizes.width / head_width.get<std::int64_t>()
                                 : 0,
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

}  // namespace

ClipOrigin clip_origin(nn::WeightReader& reader, const ClipSizes& sizes) {
  const nn::Checkpoint* checkpoint = reader.checkpoint();
  // transformers has QuickGELU unless its config names another.
  if (checkpoint == nullptr || (checkpoint->config.contains("model_type") && !reader.has("conv1.weight")))
    return {};
  if (checkpoint->texts.contains(network_text) || is_by_openai(reader)) return {};
  if (std::optional<ClipOrigin> origin = by_open_clip_config(*checkpoint, sizes)) return *std::move(origin);
  if (std::optional<ClipOrigin> origin = by_open_clip_arguments(*checkpoint, sizes))
    return *std::move(origin);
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

}  // namespace reelmark::models
