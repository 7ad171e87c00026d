#include "tasks/few_shot/matchers/trokens/options.hpp"

#include <fmt/format.h>

#include "tasks/tracks/tracker_options.hpp"
#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "models/model.hpp"

namespace reelmark {
namespace {

// In the order of their enumeration.
const Names quirks = {"query_time", "attention_mask", "hod_weights", "normalisation", "frame_pairing"};

View trokens_preset() {
  View view;
  view.apply(parse_toml("preset = 'trokens'", "the default", {}));
  return view;
}

Names read_corrected(const Setting* correct) {
  if (correct == nullptr || correct->to_json() == Json::array()) return {};
  if (correct->value == "all") return quirks;
  Names asked;
  for (const Setting& item : correct->items()) asked.push_back(item.choice(quirks));
  Names ordered = quirks;
  std::erase_if(ordered, [&](const std::string& quirk) { return std::ranges::count(asked, quirk) == 0; });
  return ordered;
}

}  // namespace

const Names& TrokensOptions::keys() {
  static const Names keys = {
      "tracker",  "tracker_resolution", "tracker_iterations", "tracking_fps", "query_points", "points",
      "sampling", "intra_motion",       "inter_motion",       "heads",        "weight_decay", "augment",
      "correct"};
  return keys;
}

TrokensOptions::TrokensOptions(const Setting& settings)
    : origin(settings),
      tracker(read_tracker(settings)),
      tracking_fps(settings.number_or("tracking_fps", 10, 0.01, 1000)),
      grid(settings.choice_or("query_points", "semantic", {"semantic", "grid"}) == "grid"),
      points(settings.integer_or("points", 256, 1, 4096)),
      picks_by_cluster(settings.choice_or("sampling", grid ? "random" : "cluster", {"cluster", "random"}) ==
                       "cluster"),
      intra_motion(settings.flag_or("intra_motion", true)),
      inter_motion(settings.flag_or("inter_motion", true)),
      heads(settings.integer_or("heads", 8, 1, 256)),
      weight_decay(settings.number_or("weight_decay", 0.5, 0, 1000)),
      augment(settings.number_or("augment", 10, 0, 10)),
      corrected(read_corrected(settings.find("correct"))) {
  file_name(settings.find("tracker"));
}

Json TrokensOptions::to_json() const {
  return {{"tracker", file_name(origin.find("tracker"))},
          {"tracker_resolution", {tracker.resolution.height, tracker.resolution.width}},
          {"tracker_iterations", tracker.iterations},
          {"tracking_fps", tracking_fps},
          {"query_points", grid ? "grid" : "semantic"},
          {"points", points},
          {"sampling", picks_by_cluster ? "cluster" : "random"},
          {"intra_motion", intra_motion},
          {"inter_motion", inter_motion},
          {"heads", heads},
          {"weight_decay", weight_decay},
          {"augment", augment},
          {"correct", corrected}};
}

bool TrokensOptions::corrects(Quirk quirk) const {
  return std::ranges::count(corrected, quirks.at(static_cast<std::size_t>(quirk))) > 0;
}

Names TrokensOptions::uncorrected() const {
  Names left = quirks;
  std::erase_if(left, [&](const std::string& quirk) { return std::ranges::count(corrected, quirk) > 0; });
  return left;
}

Tracking TrokensOptions::tracking(std::uint64_t seed) const {
  Tracking tracking{.rate = tracking_fps,
                    .from_files = origin.find("tracker") == nullptr,
                    .tracker = tracker,
                    .grid_side = grid ? static_cast<int>(std::ceil(std::sqrt(points))) : 0,
                    .queries_at_peak = corrects(Quirk::query_time)};
  if (tracking.from_files) {
    if (grid) origin.at("query_points").reject("a grid has to be tracked here; give the matcher a tracker");
    if (tracking.queries_at_peak)
      origin.at("correct").reject(
          "query_time cannot be corrected in track files; give the matcher a tracker");
    return tracking;
  }
  open_tracker(origin.at("tracker"), seed, tracking);
  return tracking;
}

View TrokensOptions::default_view() const {
  View view = trokens_preset();
  if (corrects(Quirk::normalisation)) {
    view.mean = View().mean;
    view.deviation = View().deviation;
  }
  return view;
}

TrokensHead TrokensOptions::head(const Network& network, const View& view) const {
  if (network.model->family() != Model::Family::image_transformer)
    origin.reject(
        fmt::format("trokens needs DINOv2's patch tokens, which the model {} does not give", network.name));
  const std::int64_t width = network.model->cost(view).width;
  const std::int64_t patch = network.model->smallest_crop();
  if (width % heads != 0)
    origin.reject(fmt::format("{} heads do not divide the width of {}, {}", heads, network.name, width));
  if (view.short_side != 0 || view.resize != view.crop || view.inputs() != 1 ||
      view.sampling != default_view().sampling) {
    origin.reject(fmt::format(
        "trokens needs one clip of whole frames, in step with the tracks: in the view of {}, give "
        "resize as [height, width], equal to crop, and no stride, fps, spread, clips or crops",
        network.name));
  }
  if (corrects(Quirk::normalisation) && view.mean == trokens_preset().mean)
    origin.at("correct").reject("normalisation cannot be corrected, since the view sets CLIP's mean itself");
  return {.width = width,
          .heads = heads,
          .frames = view.frames,
          .cells = view.crop.height / patch * (view.crop.width / patch),
          .points = points,
          .intra_motion = intra_motion,
          .inter_motion = inter_motion,
          .swapped_bins = !corrects(Quirk::hod_weights)};
}

}  // namespace reelmark
