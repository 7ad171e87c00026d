#include "preprocessor.hpp"

#include <fmt/format.h>

#include "reelmark/support/error.hpp"

namespace reelmark {

Setting as_settings(const Json& json, const Names& keys, const std::filesystem::path& origin) {
  std::string text;
  for (const std::string& key : keys) {
    if (json.contains(key) && !json[key].is_null()) text += fmt::format("{} = {}\n", key, to_text(json[key]));
  }
  return parse_toml(text, origin.string(), {}, false);
}

Setting preprocessor_colours(const Checkpoint& checkpoint) {
  const Json& stated = checkpoint.preprocessor;
  Json colours = {{"mean", stated.value("image_mean", Json())}, {"std", stated.value("image_std", Json())}};
  if (stated.value("do_normalize", Json()) == false) colours = {{"mean", 0}, {"std", 1}};
  return as_settings(colours, {"mean", "std"}, checkpoint.preprocessor_file);
}

Setting preprocessor_geometry(const Checkpoint& checkpoint) {
  const Json& stated = checkpoint.preprocessor;
  const auto refuse = [&](const std::string& key) {
    fail<InputError>("{}: {} = {} is not supported; remove the file, and give the model the view's keys",
                     checkpoint.preprocessor_file.string(), key, to_text(stated[key]));
  };
  for (const char* step : {"do_resize", "do_center_crop", "do_rescale"}) {
    if (stated.value(step, Json()) == false) refuse(step);
  }
  const auto sides = [&](const char* key) -> Json {
    Json size = stated.value(key, Json());
    if (!size.is_object()) return size;
    if (size.value("shortest_edge", Json()).is_number()) return size["shortest_edge"];
    if (!size["height"].is_number() || !size["width"].is_number()) refuse(key);
    return Json::array({size["height"], size["width"]});
  };
  Json keys = {{"resize", sides("size")}, {"crop", sides("crop_size")}};
  // These are Pillow's numbers for its filters.
  if (const Json filter = stated.value("resample", Json()); filter == 2 || filter == 3) {
    keys["filter"] = filter == 2 ? "bilinear" : "bicubic";
  } else if (!filter.is_null()) {
    refuse("resample");
  }
  return as_settings(keys, {"resize", "crop", "filter"}, checkpoint.preprocessor_file);
}

}  // namespace reelmark
