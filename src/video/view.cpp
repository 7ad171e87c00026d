#include "video/view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace reelmark {
namespace {

// Each list is in the order of its enumeration.
const Names spreads = {"endpoints", "segments", "trx", "molo", "molo_kinetics", "trokens", "rounded"};
const Names short_rules = {"repeat_last", "loop"};
const Names roundings = {"down", "even", "up"};
const Names start_rules = {"thinned", "any_frame"};
const Names filters = {"bilinear", "bicubic"};
const Names frame_orders = {"forward", "single", "shuffled", "reversed"};
const Names channel_orders = {"rgb", "bgr"};

constexpr int longest_side = 4096;

template <class Enum>
void read_choice(const Setting* setting, const Names& names, Enum& value) {
  if (setting != nullptr)
    value = static_cast<Enum>(std::ranges::find(names, setting->choice(names)) - names.begin());
}

template <class Enum>
const std::string& name_in(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

void read_channels(const Setting* setting, double least, std::array<double, 3>& values) {
  if (setting == nullptr) return;
  const std::vector<Setting> given = setting->items();
  if (given.size() != 1 && given.size() != 3) setting->reject("expected one number or three");
  for (std::size_t i = 0; i < 3; ++i) values.at(i) = given[i % given.size()].number(least, 1);
}

View trx() {
  return {.sampling = View::Sampling::trx, .crop_rounding = View::Rounding::even, .filter = Filter::bilinear};
}

View molo(View::Sampling sampling) {
  return {.sampling = sampling,
          .short_side = 0,
          .resize = {.height = 256, .width = 256},
          .filter = Filter::bilinear,
          .antialias = false};
}

View trokens() {
  return {.sampling = View::Sampling::trokens,
          .short_side = 0,
          .resize = {.height = 224, .width = 224},
          .filter = Filter::bilinear,
          .mean = {0.48145466, 0.4578275, 0.40821073},
          .deviation = {0.26862954, 0.26130258, 0.27577711}};
}

struct Preset {
  std::string name;
  View view;
  bool fixes_colours = false;  // Its protocol gives every network the same. Otherwise they stay the model's.
};

const std::vector<Preset> presets = {{"severe", View::severe()},
                                     {"videomae", View::videomae()},
                                     {"videomae_ssv2", View::videomae_ssv2()},
                                     {"charades", View::charades(), true},
                                     {"image", {}},
                                     {"trx", trx()},
                                     {"molo", molo(View::Sampling::molo)},
                                     {"molo_kinetics", molo(View::Sampling::molo_kinetics)},
                                     {"trokens", trokens(), true}};

void read_sampling(const Setting& settings, View& view) {
  const Setting* stride = settings.find("stride");
  const Setting* fps = settings.find("fps");
  const Setting* spread = settings.find("spread");
  if (std::ranges::count(std::array{stride, fps, spread}, nullptr) < 2) {
    settings.reject("give only one of stride, fps and spread");
  }
  if (stride != nullptr) {
    view.pace(View::Sampling::stride, static_cast<double>(stride->integer(1)));
  } else if (fps != nullptr) {
    view.pace(View::Sampling::fps, fps->number(0.001, 1000));
  } else if (spread != nullptr) {
    read_choice(spread, spreads, view.sampling);
    view.pace(view.sampling, 0);
  }
  for (const char* key : {"starts", "stride_fps"}) {
    if (const Setting* given = settings.find(key); given != nullptr && (fps != nullptr || spread != nullptr))
      given->reject("goes only with a stride");
  }
  if (view.sampling != View::Sampling::stride) return;
  read_choice(settings.find("starts"), start_rules, view.starts);
  view.stride_fps = settings.number_or("stride_fps", view.stride_fps, 0, 1000);
}

// The crop goes on covering the same share of the frame. Otherwise a small one would see only a sliver.
void scale_to_crop(Size crop, View& view) {
  const Size before = std::exchange(view.crop, crop);
  view.short_side =
      view.short_side * std::max(crop.height, crop.width) / std::max(before.height, before.width);
  view.resize = {.height = view.resize.height * crop.height / before.height,
                 .width = view.resize.width * crop.width / before.width};
}

}  // namespace

Size read_size(const Setting& setting) {
  const std::vector<Setting> sides = setting.items();
  if (sides.size() > 2) setting.reject("expected one number or [height, width]");
  return {.height = static_cast<int>(sides.front().integer(1, longest_side)),
          .width = static_cast<int>(sides.back().integer(1, longest_side))};
}

View View::severe() {
  return {.frames = 32,
          .sampling = Sampling::fps,
          .rate = 16,
          .short_video = ShortVideo::loop,
          .clips = 10,
          .short_side = 128,
          .crop = {.height = 112, .width = 112},
          .crop_rounding = Rounding::even,
          .filter = Filter::bilinear};
}

View View::videomae() {
  return {.frames = 16,
          .sampling = Sampling::stride,
          .rate = 4,
          .clips = 5,
          .crops = 3,
          .short_side = 224,
          .filter = Filter::bilinear,
          .antialias = false};
}

View View::videomae_ssv2() {
  View view = videomae();
  view.pace(Sampling::segments, 0);
  view.clips = 2;
  return view;
}

View View::charades() {
  return {.frames = 32,
          .sampling = Sampling::stride,
          .rate = 8,
          .clips = 10,
          .crops = 3,
          .short_side = 112,
          .crop = {.height = 112, .width = 112},
          .crop_rounding = Rounding::up,
          .filter = Filter::bilinear,
          .antialias = false,
          .mean = {0.45, 0.45, 0.45},
          .deviation = {0.225, 0.225, 0.225},
          .starts = Starts::any_frame,
          .stride_fps = 24};
}

void View::pace(Sampling how, double new_rate) {
  sampling = how;
  rate = new_rate;
  if (how == Sampling::stride) return;
  starts = Starts::thinned;
  stride_fps = 0;
}

const Names& View::keys() {
  static const Names keys = {"preset", "frames", "stride",        "fps",      "spread", "short_video",
                             "clips",  "crops",  "resize",        "crop",     "filter", "antialias",
                             "mean",   "std",    "crop_rounding", "channels", "starts", "stride_fps"};
  return keys;
}

void View::apply(const Setting& settings) {
  if (const Setting* name = settings.find("preset")) {
    const Preset& preset = name->pick(presets);
    const View before = std::exchange(*this, preset.view);
    if (!preset.fixes_colours)
      std::tie(bgr, mean, deviation) = std::tie(before.bgr, before.mean, before.deviation);
  }
  frames = static_cast<int>(settings.integer_or("frames", frames, 1, 4096));
  clips = static_cast<int>(settings.integer_or("clips", clips, 1, 1024));
  crops = static_cast<int>(settings.integer_or("crops", crops, 1, 16));
  read_sampling(settings, *this);
  if (const Setting* size = settings.find("crop")) scale_to_crop(read_size(*size), *this);
  if (const Setting* size = settings.find("resize")) {
    const bool both_sides = size->items().size() > 1;
    short_side = both_sides ? 0 : read_size(*size).height;
    resize = both_sides ? read_size(*size) : Size{};
  }
  read_choice(settings.find("short_video"), short_rules, short_video);
  read_choice(settings.find("crop_rounding"), roundings, crop_rounding);
  read_choice(settings.find("filter"), filters, filter);
  read_choice(settings.find("channels"), channel_orders, bgr);
  antialias = settings.flag_or("antialias", antialias);
  read_channels(settings.find("mean"), 0, mean);
  read_channels(settings.find("std"), 0.001, deviation);
}

void View::validate(const Setting& settings) const {
  const Size room = short_side > 0 ? Size{.height = short_side, .width = short_side} : resize;
  if (crop.height > room.height || crop.width > room.width) {
    settings.reject(fmt::format("crop ({} x {}) is larger than resize ({})", crop.height, crop.width,
                                to_text(to_json()["resize"])));
  }
  constexpr std::size_t max_bytes = std::size_t{4} << 30;
  if (inputs() * input_bytes() > max_bytes) {
    settings.reject("frames, clips, crops and crop come to over 4 GiB of pixels for one video");
  }
}

Json View::to_json() const {
  Json json = {{"frames", frames}};
  if (sampling == Sampling::stride) {
    json["stride"] = static_cast<int>(rate);
    // Cache keys come from this, so a key is absent where it changes nothing.
    if (starts != Starts::thinned) json["starts"] = name_in(start_rules, starts);
    if (stride_fps > 0) json["stride_fps"] = stride_fps;
  } else if (sampling == Sampling::fps) {
    json["fps"] = rate;
  } else {
    json["spread"] = name_in(spreads, sampling);
  }
  json.update({{"short_video", name_in(short_rules, short_video)},
               {"clips", clips},
               {"crops", crops},
               {"resize", short_side > 0 ? Json(short_side) : Json{resize.height, resize.width}},
               {"crop", {crop.height, crop.width}},
               {"crop_rounding", name_in(roundings, crop_rounding)},
               {"filter", name_in(filters, filter)},
               {"antialias", antialias},
               {"channels", name_in(channel_orders, bgr)},
               {"mean", mean},
               {"std", deviation}});
  if (order != Order::forward) json["order"] = name_in(frame_orders, order);
  return json;
}

}  // namespace reelmark
