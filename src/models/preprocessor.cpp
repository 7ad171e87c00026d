#include "models/preprocessor.hpp"

#include <fmt/format.h>

#include <cmath>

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
constexpr std::array<ProcessorClass, 4> processor_classes = {
    {{"VideoMAE", "videomae", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
     {"Bit", "dinov2", clip_mean, clip_stddev},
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

}  // namespace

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
  return known != nullptr ? known->architecture != architecture
                          : !processor_name(checkpoint.preprocessor).empty();
}

Setting preprocessor_colours(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown) {
  const Json& stated = checkpoint.preprocessor;
  Json mean = stated.value("image_mean", Json());
  Json stddev = stated.value("image_std", Json());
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
  Json crop = sides("crop_size", "do_center_crop", "crop");
  // Without a crop the network sees all that the resize leaves, or as much of it as a square can hold.
  if (crop.is_null() && (!resize.is_number() || skips_step(stated, "do_center_crop") ||
                         resize < std::max(defaults.crop.height, defaults.crop.width)))
    crop = resize;
  return as_settings({{"resize", resize}, {"crop", crop}}, {"resize", "crop"}, checkpoint.preprocessor_file);
}

Setting preprocessor_filter(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown) {
  Json keys = Json::object();
  // These are Pillow's numbers for its filters.
  if (const Json filter = checkpoint.preprocessor.value("resample", Json()); filter == 2 || filter == 3) {
    keys["filter"] = filter == 2 ? "bilinear" : "bicubic";
  } else if (!filter.is_null()) {
    unknown["filter"] = statement(checkpoint, "resample") + ", which is neither bilinear nor bicubic";
  }
  return as_settings(keys, {"filter"}, checkpoint.preprocessor_file);
}

}  // namespace reelmark::models
