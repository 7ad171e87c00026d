#include "reelmark/video/view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace reelmark::video {
namespace {

// Each list is in the order of its enumeration.
const Names spreads = {"endpoints", "segments", "trx", "molo", "molo_kinetics", "trokens", "rounded"};
const Names short_rules = {"repeat_last", "loop"};
const Names roundings = {"down", "even", "up", "whole_steps"};
const Names start_rules = {"thinned", "any_frame", "segments"};
const Names filters = {"bilinear", "bicubic"};
const Names frame_orders = {"forward", "single", "shuffled", "reversed"};
const Names channel_orders = {"rgb", "bgr"};

constexpr int max_side = 4096;

template <class Enum>
const std::string& name_in(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

template <class Enum>
Enum named(const Names& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

template <class Enum>
void read_enum(const Options& options, const std::string& key, const Names& names, Enum& value,
               const std::string& help) {
  value = named<Enum>(names, options.choice(key, name_in(names, value), names, help));
}

void read_channels(const Options& options, const std::string& key, double min, std::array<double, 3>& values,
                   const std::string& help) {
  const Setting* setting =
      options.declare({.key = key,
                       .help = help,
                       .values = fmt::format("One number or a list of three, from {} to 1", min),
                       .is_list = true});
  if (setting == nullptr) return;
  const std::vector<Setting> given = setting->items();
  if (given.size() != 1 && given.size() != 3) setting->reject("expected one number or three");
  for (std::size_t i = 0; i < 3; ++i) values.at(i) = given[i % given.size()].number(min, 1);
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
          .std = {0.26862954, 0.26130258, 0.27577711}};
}

struct Preset {
  std::string name;
  View view;
  bool fixes_colours = false;  // Whether it replaces the model's channel order, mean and std.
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

void read_preset(const Options& options, View& view) {
  const std::string name = options.with_default("None").choice(
      "preset", "", names_of(presets),
      "The view of a published protocol, which the other keys override. Only `charades` and `trokens` "
      "replace the model's `channels`, `mean` and `std`.");
  if (name.empty()) return;
  const Preset& preset = *std::ranges::find(presets, name, &Preset::name);
  const View before = std::exchange(view, preset.view);
  if (!preset.fixes_colours)
    std::tie(view.bgr, view.mean, view.std) = std::tie(before.bgr, before.mean, before.std);
}

void read_sampling(const Options& options, View& view) {
  const int stride = options.integer(
      "stride", 0, {1},
      "How many frames apart a clip's frames are. Give only one of `stride`, `fps` and `spread`.");
  const double fps = options.number(
      "fps", 0, {0.001, 1000}, "A clip takes this many frames per second. A slower video repeats frames.");
  const std::string spread = options.choice(
      "spread", "", spreads,
      "The frames are spread over the whole video by this rule. `endpoints` spaces them evenly from the "
      "first frame to the last, and `segments` takes one from each of `frames` equal parts.");
  if (std::ranges::count(std::array{stride > 0, fps > 0, !spread.empty()}, true) > 1)
    options.table().reject("give only one of stride, fps and spread");
  if (stride > 0) view.pace(View::Sampling::stride, stride);
  if (fps > 0) view.pace(View::Sampling::fps, fps);
  if (!spread.empty()) view.pace(named<View::Sampling>(spreads, spread), 0);

  const auto stride_key = [&](const std::string& key) {
    if (options.has(key) && (fps > 0 || !spread.empty()))
      options.table().at(key).reject("goes only with a stride");
    return key;
  };
  View strided = view;
  read_enum(
      options, stride_key("starts"), start_rules, strided.starts,
      "Where a clip with a stride may start: only at multiples of the stride (`thinned`), at "
      "any frame, or within its own one of `clips` equal parts of the video, as in V-JEPA (`segments`).");
  strided.stride_fps = options.number(
      stride_key("stride_fps"), view.stride_fps, {0, 1000},
      "The frame rate at which the stride is counted. With 0 it counts the video's own frames.");
  if (view.sampling == View::Sampling::stride) view = strided;
}

// Scales the resize with the crop. Otherwise a small crop would see only a sliver of the frame.
void scale_to_crop(Size crop, View& view) {
  const Size before = std::exchange(view.crop, crop);
  view.short_side =
      view.short_side * std::max(crop.height, crop.width) / std::max(before.height, before.width);
  view.resize = {.height = view.resize.height * crop.height / before.height,
                 .width = view.resize.width * crop.width / before.width};
}

void read_sizes(const Options& options, View& view) {
  const auto size = [&](const std::string& key, const std::string& help) {
    return options.declare({.key = key,
                            .help = help,
                            .values = fmt::format("One side or `[height, width]`, from 1 to {}", max_side),
                            .is_list = true});
  };
  const Setting* resize =
      size("resize",
           "The size in pixels to which frames are resized before cropping. One number is the short side.");
  const Setting* crop = size("crop",
                             "The size in pixels of the network's input. Without `resize`, the resized frame "
                             "is scaled with it, so that the crop covers the same share of the frame.");
  if (crop != nullptr) scale_to_crop(read_size(*crop), view);
  if (resize == nullptr) return;
  const bool both_sides = resize->items().size() > 1;
  view.short_side = both_sides ? 0 : read_size(*resize).height;
  view.resize = both_sides ? read_size(*resize) : Size{};
}

void read_view(const Options& table, View& view) {
  const Options options = table.with_default("The model's or the preset's");
  read_preset(options, view);
  view.frames = options.integer("frames", view.frames, {1, 4096}, "The number of frames in each clip.");
  view.clips = options.integer("clips", view.clips, {1, 1024},
                               "The number of clips, which are spaced evenly over the video.");
  view.crops = options.integer("crops", view.crops, {1, 16},
                               "The number of crops of each clip. One crop is centred, and several are "
                               "spaced from end to end along the side with more room.");
  read_sampling(options, view);
  read_enum(options, "short_video", short_rules, view.short_video,
            "How a clip with `stride` or `fps` is filled when the video has too few frames.");
  read_sizes(options, view);
  read_enum(
      options, "crop_rounding", roundings, view.crop_rounding,
      "How a centred crop's offset is rounded when the margin is an odd number of pixels. `whole_steps` "
      "is V-JEPA's rule, which rounds to even, and puts several crops the same whole number of pixels "
      "apart.");
  read_enum(options, "filter", filters, view.filter, "The interpolation with which frames are resized.");
  view.antialias = options.flag("antialias", view.antialias,
                                "Whether resizing is antialiased. The pixels then equal Pillow's, and are "
                                "otherwise within 1 of OpenCV's.");
  read_enum(options, "channels", channel_orders, view.bgr,
            "The order in which the network takes the colour channels.");
  read_channels(options, "mean", 0, view.mean,
                "The mean that is subtracted from pixel values in 0..1, in the order of `channels`.");
  read_channels(options, "std", 0.001, view.std,
                "The standard deviation by which pixel values are divided, in the order of `channels`.");
}

}  // namespace

Size read_size(const Setting& setting) {
  const std::vector<Setting> sides = setting.items();
  if (sides.size() > 2) setting.reject("expected one number or [height, width]");
  return {.height = static_cast<int>(sides.front().integer(1, max_side)),
          .width = static_cast<int>(sides.back().integer(1, max_side))};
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
          .std = {0.225, 0.225, 0.225},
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

const Schema& View::schema() {
  static const Schema schema = Options::describe([](const Options& options) {
    View view;
    read_view(options, view);
  });
  return schema;
}

const Names& View::keys() {
  static const Names keys = keys_of(schema());
  return keys;
}

void View::apply(const Setting& settings) { read_view(Options(settings), *this); }

void View::validate(const Setting& settings) const {
  const Size room = short_side > 0 ? Size{.height = short_side, .width = short_side} : resize;
  if (crop.height > room.height || crop.width > room.width) {
    settings.reject(fmt::format("crop ({} x {}) is larger than resize ({})", crop.height, crop.width,
                                to_text(to_json()["resize"])));
  }
  constexpr std::size_t max_bytes = std::size_t{4} << 30;
  if (inputs() * input_bytes() > max_bytes)
    settings.reject("frames, clips, crops and crop come to over 4 GiB of pixels for one video");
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
               {"std", std}});
  if (order != Order::forward) json["order"] = name_in(frame_orders, order);
  return json;
}

}  // namespace reelmark::video
