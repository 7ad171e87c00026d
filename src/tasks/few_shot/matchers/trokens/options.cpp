#include "tasks/few_shot/matchers/trokens/options.hpp"

#include <fmt/format.h>

#include "models/model.hpp"

namespace reelmark::tasks {
namespace {

// In the order of their enumeration.
const Names quirks = {"query_time", "attention_mask", "hod_weights", "normalisation", "frame_pairing"};

View trokens_preset() {
  View view;
  view.apply(parse_toml("preset = 'trokens'", "the default", {}));
  return view;
}

Names parse_corrected(const Setting& correct) {
  if (correct.to_json() == Json::array()) return {};
  if (correct.value == "all") return quirks;
  Names asked;
  for (const Setting& item : correct.items()) asked.push_back(item.choice(quirks));
  Names ordered = quirks;
  std::erase_if(ordered, [&](const std::string& quirk) { return std::ranges::count(asked, quirk) == 0; });
  return ordered;
}

}  // namespace

TrokensOptions::TrokensOptions(const Options& options)
    : origin(options.table()),
      tracker_weights(options.file("tracker",
                                   "CoTracker3's weights, or `random`, to track points here. Without it the "
                                   "tracks are read from the dataset's `tracks`.")),
      tracker(read_tracker_settings(options)),
      tracking_fps(
          options.number("tracking_fps", 10, {0.01, 1000},
                         "About how many frames a second are tracked, or were for the track files.")),
      grid(options.choice("query_points", "semantic", {"semantic", "grid"},
                          "`semantic` spreads the tracked points over clusters of DINOv2's tokens, and "
                          "`grid` over the whole frame.") == "grid"),
      points(options.integer<std::int64_t>("points", 256, {1, 4096},
                                           "How many of a video's tracks the network takes.")),
      picks_by_cluster(
          options.with_default("`cluster`, or `random` for a grid")
              .choice("sampling", grid ? "random" : "cluster", {"cluster", "random"},
                      "Whether each cluster gets its share of those points, or they are drawn at random.") ==
          "cluster"),
      intra_motion(
          options.flag("intra_motion", true, "Gives each token a histogram of its own point's motion.")),
      inter_motion(options.flag("inter_motion", true,
                                "Gives each token its point's position relative to the other points.")),
      heads(options.integer<std::int64_t>("heads", 8, {1, 256},
                                          "The attention heads of the trained transformer.")),
      weight_decay(options.number("weight_decay", 0.5, {0, 1000}, "AdamW's weight decay.")),
      augment(options.number("augment", 10, {0, 10},
                             "The magnitude of RandAugment's colour changes in training. 0 turns them off.")),
      corrected(options.custom({.key = "correct",
                                .help = "Quirks of the released code to correct. The scores are then no "
                                        "longer comparable with the paper's.",
                                .values = fmt::format("`all`, or a list of `{}`", fmt::join(quirks, "`, `")),
                                .is_list = true,
                                .choices = quirks},
                               Names(), parse_corrected)),
      settings(options.settings()) {
  // The hash is known only once the file is opened, but its place among the settings is here.
  options.when(tracker_weights.has_value()).record("tracker_hash", "");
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
  Tracking tracking{.fps = tracking_fps,
                    .settings = tracker,
                    .grid_side = grid ? static_cast<int>(std::ceil(std::sqrt(points))) : 0,
                    .queries_at_peak = corrects(Quirk::query_time)};
  if (tracker_weights) {
    tracking.tracker.emplace(*tracker_weights, tracker, seed);
  } else if (grid) {
    origin.at("query_points").reject("a grid has to be tracked here; give the matcher a tracker");
  } else if (tracking.queries_at_peak) {
    origin.at("correct").reject("query_time cannot be corrected in track files; give the matcher a tracker");
  }
  return tracking;
}

View TrokensOptions::default_view() const {
  View view = trokens_preset();
  if (corrects(Quirk::normalisation)) {
    view.mean = View().mean;
    view.std = View().std;
  }
  return view;
}

TrokensHead TrokensOptions::head(const Network& network, const View& view) const {
  const std::int64_t width = network.model->cost(view).token_width;
  const std::int64_t patch = network.model->min_crop();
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

}  // namespace reelmark::tasks
