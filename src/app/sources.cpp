#include "app/sources.hpp"

#include <fmt/format.h>

#include "data/activitynet.hpp"
#include "data/audit.hpp"
#include "data/benchmarks.hpp"
#include "data/keyframes.hpp"
#include "data/labels.hpp"
#include "data/perception_test.hpp"
#include "data/question_set.hpp"
#include "data/repetitions.hpp"
#include "store/feature_file.hpp"
#include "store/gc.hpp"
#include "tasks/tracks/synthetic_motion.hpp"
#include "video/synthetic.hpp"
#include "app/tube_dataset.hpp"

namespace reelmark {
namespace {

namespace fs = std::filesystem;

struct Context {
  fs::path cache;
  Group world;
};

bool is_synthetic_motion(const Setting& settings) {
  return settings.choice_or("kind", "stripes", {"stripes", "motion"}) == "motion";
}

Dataset read_synthetic(const Setting& settings, const Context& context) {
  const auto per_class = static_cast<int>(settings.integer_or("videos_per_class", 30, 3, 100'000));
  const auto seed = static_cast<std::uint64_t>(settings.integer_or("seed", 0, 0));
  const bool motion = is_synthetic_motion(settings);
  const fs::path folder =
      context.cache / "synthetic" / fmt::format("{}{}-{}", motion ? "motion-" : "", per_class, seed);
  mark_used(folder);
  const auto write = motion ? write_motion_videos : write_synthetic_videos;
  const std::string list =
      context.world.broadcast_bytes(context.world.is_root() ? write(folder, per_class, seed) : "");
  return read_csv_dataset(parse_toml("annotations = " + to_text(list), settings.origin, {}, false));
}

Dataset read_features(const Setting& settings, const Context& /*context*/) {
  Dataset dataset = read_feature_list(settings.at("annotations").path());
  merge_respelt_classes(dataset, settings);
  return dataset;
}

struct Format {
  std::string name;
  Names keys;
  Dataset (*read)(const Setting&, const Context&);
  bool gives_labels = true;
};

template <Dataset (*Read)(const Setting&)>
Format list_format(std::string name, Names keys = {}) {
  keys.insert(keys.begin(), {"annotations", "videos", "frame_rate", "allow_damaged", "tracks"});
  return {std::move(name), std::move(keys),
          [](const Setting& settings, const Context&) { return Read(settings); }};
}

template <Dataset (*Read)(const Setting&)>
Format annotated_format(std::string name, Names keys = {}) {
  Format format = list_format<Read>(std::move(name), std::move(keys));
  std::erase(format.keys, "tracks");
  format.gives_labels = false;
  return format;
}

const std::vector<Format> formats = {
    list_format<read_csv_dataset>("csv", {"columns", "similar_labels", "unlabelled"}),
    list_format<read_ucf101_dataset>("ucf101", {"fold"}),
    list_format<read_hmdb51_dataset>("hmdb51", {"fold"}),
    list_format<read_ntu60_dataset>("ntu60"),
    list_format<read_finegym_dataset>("finegym", {"subset"}),
    list_format<read_ssv2_dataset>("ssv2"),
    list_format<read_epic100_dataset>("epic100", {"target"}),
    list_format<read_kinetics400_dataset>("kinetics400", {"trimmed"}),
    list_format<read_diving48_dataset>("diving48"),
    list_format<read_charades_dataset>("charades"),
    list_format<read_few_shot_dataset>("few_shot", {"fold", "similar_labels"}),
    list_format<read_finegym_few_shot_dataset>("finegym_few_shot", {"seed"}),
    annotated_format<read_perception_dataset>("perception_test",
                                              {"cut_frames", "features", "sound_features"}),
    annotated_format<read_activitynet_dataset>("activitynet", {"features"}),
    annotated_format<read_ava_dataset>("ava", {"boxes", "label_map", "starts_at", "version"}),
    annotated_format<read_ucf101_24_dataset>("ucf101_24", {"boxes"}),
    annotated_format<read_ucfrep_dataset>("ucfrep"),
    annotated_format<read_benchcheck_dataset>("benchcheck"),
    {"features", {"annotations", "similar_labels"}, read_features},
    {"synthetic", {"kind", "videos_per_class", "seed"}, read_synthetic}};

}  // namespace

VideoSource Source::video_source(std::size_t video) const {
  const auto is_unchanged = [this, video] {
    if (!file_contents[video]) return true;
    try {
      return watch->content_of(dataset.videos[video].path) == file_contents[video];
    } catch (const std::runtime_error&) {
      return false;
    }
  };
  return {.path = dataset.videos[video].path,
          .segment = dataset.videos[video].segment,
          .folder_fps = frame_rate.value_or(default_folder_fps),
          .is_unchanged = is_unchanged};
}

std::string Source::explained(const std::string& cause) const {
  const bool may_be_cut = settings.at("format").text() == "ava" && cause.ends_with("no frame in the segment");
  return cause + (may_be_cut ? cut_video_hint : "");
}

fs::path Source::tracks_folder() const {
  if (is_synthetic_motion(settings)) return dataset.source.parent_path() / "tracks";
  const Setting* tracks = settings.find("tracks");
  if (tracks == nullptr)
    settings.reject(
        "trokens needs a folder of track files in the dataset's tracks, or a tracker in the matcher");
  if (!fs::is_directory(tracks->path()))
    tracks->reject(fmt::format("{} is not a folder", tracks->path().string()));
  return tracks->path();
}

void check_dataset(const Setting& settings) {
  settings.allow_keys(keys_for(settings, "format", formats, {"max_failed", "allow_leaks"}));
  max_failed_in(settings, 0);
  settings.flag_or("allow_leaks", false);
}

bool holds_features(const Setting& settings) { return settings.at("format").text() == "features"; }

bool gives_labels(const Setting& settings) { return settings.at("format").pick(formats).gives_labels; }

Source open_source(const Setting& settings, const fs::path& cache, const Group& world, Names* problems) {
  Source source{.name = settings.name,
                .settings = settings,
                .holds_features = holds_features(settings),
                .allow_damaged = settings.flag_or("allow_damaged", false)};
  if (const Setting* rate = settings.find("frame_rate")) source.frame_rate = rate->number(0.001, 100'000);
  if (const Setting* lists = settings.find("annotations")) {
    for (const Setting& list : lists->items()) {
      if (!fs::exists(list.path())) list.reject(fmt::format("{} does not exist", list.path().string()));
    }
  }
  if (source.holds_features) source.stamp = FileStat({settings.at("annotations").path()});
  try {
    source.dataset = settings.at("format").pick(formats).read(settings, {.cache = cache, .world = world});
  } catch (const BadRows& bad) {
    if (problems == nullptr) throw;
    std::ranges::copy(bad.found().problems, std::back_inserter(*problems));
    source.dataset = bad.found().rest;
  }
  if (!source.frame_rate) source.frame_rate = source.dataset.frame_rate;
  source.published = match_published_split(source.dataset);
  source.identities.resize(source.dataset.videos.size());
  source.contents.resize(source.dataset.videos.size());
  source.file_contents.resize(source.dataset.videos.size());
  source.bytes.resize(source.dataset.videos.size());
  return source;
}

}  // namespace reelmark
