#include "models/preprocessor.hpp"

#include <fmt/format.h>

#include <cmath>

#include "models/model_type.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

// One of transformers' processor classes, with its default mean and std.
struct ProcessorClass {
  std::string_view stem;
  std::string_view architecture;
  std::array<double, 3> mean;
  std::array<double, 3> stddev;
};

constexpr std::array clip_mean = {0.48145466, 0.4578275, 0.40821073};
constexpr std::array clip_stddev = {0.26862954, 0.26130258, 0.27577711};
constexpr std::array<ProcessorClass, 8> processor_classes = {
    {{"VideoMAE", "videomae", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
     {"Bit", "dinov2", clip_mean, clip_stddev},
     {"ConvNext", "resnet", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
     {"ViT", "vit", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
     {"Siglip", "siglip", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
     {"DINOv3", "dinov3", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}},
     {"CLIP", "clip", clip_mean, clip_stddev},
     {"VJEPA2", "vjepa2", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}}}};

std::string processor_name(const Json& stated) {
  for (const char* key : {"video_processor_type", "image_processor_type", "feature_extractor_type"}) {
    if (stated.value(key, Json()).is_string()) return stated[key];
  }
  return "";
}

const ProcessorClass* processor_class(const Json& stated) {
  const std::string name = processor_name(stated);
  const auto found = std::ranges::find_if(
      processor_classes, [&](const ProcessorClass& candidate) { return name.starts_with(candidate.stem); });
  return found != processor_classes.end() ? &*found : nullptr;
}

bool skips_step(const Json& stated, const char* step) { return stated.value(step, Json()) == false; }

std::string statement(const nn::Checkpoint& checkpoint, const char* key) {
  return fmt::format("{} has {} = {}", checkpoint.preprocessor_file.string(), key,
                     to_text(checkpoint.preprocessor.value(key, Json())));
}

// The value that the processor gives a byte of 255 before it normalises.
double brightest_value(const Json& stated, const Json& stddev) {
  if (!skips_step(stated, "do_rescale")) {
    const Json factor = stated.value("rescale_factor", Json());
    const double value = factor.is_number() ? factor.get<double>() * 255 : 1;
    return std::abs(value - 1) < 1e-4 ? 1 : value;
  }
  // Without do_rescale the caller may have rescaled, but a std over 1 can only be meant for bytes.
  return std::ranges::any_of(stddev, [](const Json& value) { return value > 1; }) ? 255 : 1;
}

// Values that are not numbers stay as they are, so that the view reports them.
Json divided_by(Json values, double divisor) {
  for (Json& value : values) {
    if (value.is_number()) value = value.get<double>() / divisor;
  }
  return values;
}

// The side to which a frame is resized, so that a crop of `side` covers the share `crop_pct` of it.
Json side_before_crop(const nn::Checkpoint& checkpoint, const Json& side, UnknownViewKeys& unknown) {
  Json share = checkpoint.preprocessor.value("crop_pct", Json());
  if (share.is_null()) share = 0.875;  // The default of both timm and transformers.
  if (share.is_number() && share >= 0.01 && share <= 1 && side.is_number() && side >= 1 && side <= 4096)
    return static_cast<int>(side.get<double>() / share.get<double>());
  unknown["resize"] = fmt::format("{} for a crop of {}", statement(checkpoint, "crop_pct"), to_text(side));
  return side;
}

// What timm's evaluation does by default, which is at `input_size` and not at `test_input_size`.
Json timm_sizes(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown) {
  const Json size = checkpoint.preprocessor.value("input_size", Json::array({3, 224, 224}));
  if (!size.is_array() || size.size() != 3) {
    unknown["resize"] = unknown["crop"] = statement(checkpoint, "input_size");
    return Json::object();
  }
  const Json height = side_before_crop(checkpoint, size[1], unknown);
  const Json width = side_before_crop(checkpoint, size[2], unknown);
  const Json mode = checkpoint.preprocessor.value("crop_mode", Json("center"));
  // Otherwise timm pads the frame, or fits it round a crop that is not square.
  if (mode != "squash" && (mode != "center" || height != width))
    unknown["resize"] = statement(checkpoint, "crop_mode") + " for an input of " + to_text(size);
  return {{"resize", mode == "center" && height == width ? height : Json::array({height, width})},
          {"crop", Json::array({size[1], size[2]})},
          {"crop_rounding", "even"}};
}

// The processor of transformers' ResNets. Its `size` is the crop's, and from 384 on it squashes instead.
Json convnext_sizes(const nn::Checkpoint& checkpoint, const Json& side, UnknownViewKeys& unknown) {
  constexpr int min_squashed = 384;
  const Json crop = side.is_null() ? Json(min_squashed) : side;
  return {{"resize",
           crop >= min_squashed ? Json::array({crop, crop}) : side_before_crop(checkpoint, crop, unknown)},
          {"crop", crop},
          {"crop_rounding", "down"}};
}

}  // namespace

void adopt_timm_preprocessor(nn::Checkpoint& checkpoint) {
  if (!is_timm_config(checkpoint.config)) return;
  // Older files have these keys at the top.
  const Json stated = checkpoint.config.value("pretrained_cfg", checkpoint.config);
  checkpoint.preprocessor_file = checkpoint.files.at(0).parent_path() / "config.json";
  if (!stated.is_object())
    fail<InputError>("{}: pretrained_cfg is not an object", checkpoint.preprocessor_file.string());
  checkpoint.preprocessor = stated;
}

Setting as_settings(const Json& json, const Names& keys, const std::filesystem::path& origin) {
  std::string text;
  for (const std::string& key : keys) {
    if (!json.contains(key) || json[key].is_null()) continue;
    if (std::ranges::any_of(json[key], &Json::is_null))
      fail<InputError>("{}: {} holds a null: {}", origin.string(), key, to_text(json[key]));
    text += fmt::format("{} = {}\n", key, to_text(json[key]));
  }
  return parse_toml(text, origin.string(), {}, false);
}

bool has_foreign_preprocessor(const nn::Checkpoint& checkpoint, const std::string& architecture) {
  const ProcessorClass* known = processor_class(checkpoint.preprocessor);
  return known != nullptr ? !architecture.starts_with(known->architecture)
                          : !processor_name(checkpoint.preprocessor).empty();
}

Setting preprocessor_colours(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown) {
  const Json& stated = checkpoint.preprocessor;
  const bool by_timm = is_timm_config(checkpoint.config);
  Json mean = stated.value(by_timm ? "mean" : "image_mean", Json());
  Json stddev = stated.value(by_timm ? "std" : "image_std", Json());
  if (const ProcessorClass* known = processor_class(stated)) {
    if (mean.is_null()) mean = known->mean;
    if (stddev.is_null()) stddev = known->stddev;
  }
  if (skips_step(stated, "do_normalize")) {
    mean = 0;
    stddev = 1;
    if (skips_step(stated, "do_rescale")) {
      unknown["mean"] = unknown["std"] =
          statement(checkpoint, "do_normalize") + " and does not rescale either";
    }
  }
  const double brightest = brightest_value(stated, stddev);
  return as_settings({{"mean", divided_by(mean, brightest)}, {"std", divided_by(stddev, brightest)}},
                     {"mean", "std"}, checkpoint.preprocessor_file);
}

Setting preprocessor_sizes(const nn::Checkpoint& checkpoint, const View& defaults, UnknownViewKeys& unknown) {
  const Json& stated = checkpoint.preprocessor;
  const auto as_view = [&](const Json& keys) {
    return as_settings(keys, {"resize", "crop", "crop_rounding"}, checkpoint.preprocessor_file);
  };
  if (is_timm_config(checkpoint.config)) return as_view(timm_sizes(checkpoint, unknown));
  const auto sides = [&](const char* key, const char* step, const char* view_key) -> Json {
    if (skips_step(stated, step)) return {};
    Json size = stated.value(key, Json());
    if (!size.is_object()) return size;
    if (size["shortest_edge"].is_number()) return size["shortest_edge"];
    if (size["height"].is_number() && size["width"].is_number())
      return Json::array({size["height"], size["width"]});
    unknown[view_key] = statement(checkpoint, key);
    return {};
  };
  const Json resize = sides("size", "do_resize", "resize");
  if (processor_name(stated).starts_with("ConvNext") && !skips_step(stated, "do_resize") &&
      !resize.is_array())
    return as_view(convnext_sizes(checkpoint, resize, unknown));
  Json crop = sides("crop_size", "do_center_crop", "crop");
  // Without a crop the network sees all that the resize leaves, or as much of it as a square can hold.
  if (crop.is_null() && (!resize.is_number() || skips_step(stated, "do_center_crop") ||
                         resize < std::max(defaults.crop.height, defaults.crop.width)))
    crop = resize;
  return as_view({{"resize", resize}, {"crop", crop}});
}

Setting preprocessor_filter(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown) {
  Json keys = Json::object();
  const char* key = is_timm_config(checkpoint.config) ? "interpolation" : "resample";
  // transformers has Pillow's numbers for the filters, and timm their names.
  const Json filter = checkpoint.preprocessor.value(key, Json());
  if (filter == 2 || filter == "bilinear") {
    keys["filter"] = "bilinear";
  } else if (filter == 3 || filter == "bicubic") {
    keys["filter"] = "bicubic";
  } else if (!filter.is_null()) {
    unknown["filter"] = statement(checkpoint, key) + ", which is neither bilinear nor bicubic";
  }
  return as_settings(keys, {"filter"}, checkpoint.preprocessor_file);
}

}  // namespace reelmark::models
