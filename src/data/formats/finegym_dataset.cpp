#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

// The parts of a clip's name, such as abcdefghijk_E_000100_000130_A_0003_0005.
struct GymClip {
  std::string video;    // abcdefghijk
  std::string event;    // E_000100_000130
  std::string element;  // A_0003_0005
};

GymClip gym_clip_in(const std::string& name, const std::string& place) {
  const std::size_t event = name.rfind("_E_");
  const std::size_t element = name.rfind("_A_");
  if (event != std::string::npos && element != std::string::npos && event > 0 && event + 3 < element) {
    GymClip clip{.video = name.substr(0, event),
                 .event = name.substr(event + 1, element - event - 1),
                 .element = name.substr(element + 1)};
    const std::string start = clip.event.substr(2, clip.event.find('_', 2) - 2);
    if (parse_number<int>(start)) return clip;
  }
  fail<InputError>("{}: expected a clip named like abcdefghijk_E_000100_000130_A_0003_0005; found '{}'",
                   place, name);
}

constexpr const char* events_file = "event_annotation.json";
const Names time_files = {"finegym_annotation_info_v1.0.json", "finegym_annotation_info_v1.1.json",
                          "annotation.json", events_file};

// The times of FineGym's elements, from the publisher's annotation JSON or MMAction2's event_annotation.json.
// The numbers in a clip's name are only whole seconds. A missing time is an InputError at `place`.
class GymTimes {
 public:
  explicit GymTimes(const fs::path& file)
      : file_name_(file.filename().string()), all_(read_json(file)), by_video_(file_name_ != events_file) {
    if (!all_.is_object()) fail<InputError>("{}: expected a JSON object", file.string());
  }

  Segment in_event(const GymClip& clip, const std::string& place) const {
    return span_at(by_video_ ? fmt::format("/{}/{}/segments/{}", clip.video, clip.event, clip.element)
                             : fmt::format("/{}_{}/{}", clip.video, clip.event, clip.element),
                   clip, place);
  }

  Segment in_video(const GymClip& clip, const std::string& place) const {
    const Segment element = in_event(clip, place);
    if (!by_video_)
      fail<InputError>("{}: {} does not say when events start, so it cannot cut a whole video; add {}", place,
                       file_name_, time_files[0]);
    const double start = span_at(fmt::format("/{}/{}", clip.video, clip.event), clip, place).start;
    return {.start = start + element.start, .end = start + element.end};
  }

  // Whole videos can be cut only if the file gives the events' start times.
  bool has_event_starts() const { return by_video_; }

 private:
  // From the start of the first stage to the end of the last.
  Segment span_at(const std::string& pointer, const GymClip& clip, const std::string& place) const {
    try {
      const Records& stages = all_.at(Records::json_pointer(pointer + "/timestamps"));
      const Segment span{.start = stages.at(0).at(0).get<double>(),
                         .end = stages.at(stages.size() - 1).at(1).get<double>()};
      if (span.start >= 0 && span.start < span.end) return span;
      fail<InputError>("{}: {} has the times {} to {} at {}", place, file_name_, span.start, span.end,
                       pointer);
    } catch (const Records::exception&) {
      fail<InputError>("{}: {} has no timestamps for {}_{}_{}", place, file_name_, clip.video, clip.event,
                       clip.element);
    }
  }

  std::string file_name_;
  Records all_;
  bool by_video_;
};

// A range of the classes of Gym-99 or Gym-288.
struct Subset {
  std::string_view name;
  std::size_t of;
  int first;
  int last;
};

constexpr auto subsets = std::to_array<Subset>({{"gym99", 99, 0, 98},
                                                {"gym288", 288, 0, 287},
                                                {"vault", 99, 0, 5},
                                                {"floor", 99, 6, 40},
                                                {"fx_s1", 99, 6, 16},
                                                {"ub_s1", 99, 74, 88}});

struct FineGymOptions {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds FineGym's lists, such as `gym99_val_element.txt`. To cut events"
                     " or whole videos, it must also hold the annotation JSON."};
  std::string subset =
      options.choice("subset", "gym99", names_of(subsets),
                     "The classes to use: all of Gym99 or Gym288, or one event or set within Gym99.");
};

// "Clabel: 7; set: 21; Glabel: 68; (FX) a leap". The number stays in the name, since descriptions repeat.
Names read_finegym_classes(const DatasetPaths& paths, const Subset& subset, Listing& listing) {
  Names classes = numbered_classes(subset.of);
  if (const auto file = paths.find_list({fmt::format("gym{}_categories.txt", subset.of)})) {
    listing.read(placed_lines(*file), [&](const Line& line) {
      const auto& [place, text] = line;
      const std::size_t start = text.find(':') + 1;
      const int label =
          number_in(trimmed(text.substr(start, text.find(';') - start)), subset.of, "Clabel", place);
      classes[label] = fmt::format("{} {}", label, trimmed(text.substr(text.rfind(';') + 1)));
    });
  }
  return {classes.begin() + subset.first, classes.begin() + subset.last + 1};
}

// Finds an element as a clip of its own, or else within its event's clip or its long video.
class Locator {
 public:
  explicit Locator(const DatasetPaths& paths) : root_(paths.videos_folder()), finder_(root_) {
    const Names ids = finder_.ids();
    const auto is_clip = [](const std::string& id) { return id.find("_A_", id.find("_E_")) != id.npos; };
    const auto clips = static_cast<std::size_t>(std::ranges::count_if(ids, is_clip));
    has_clips_ = clips > 0;
    if (clips == ids.size()) return;
    if (!has_clips_) paths.require_list(time_files);
    if (const auto file = paths.find_list(time_files)) times_.emplace(*file);
  }

  Video locate(const std::string& listed, const std::string& place) {
    const std::string name(video_stem(listed));
    const GymClip clip = gym_clip_in(name, place);
    const std::string file = has_video_extension(listed) ? listed : listed + ".mp4";
    const std::optional<fs::path> trimmed_clip = finder_.search(file, place);
    Video video{.id = name, .path = trimmed_clip.value_or(root_ / file), .group = clip.video};
    if (trimmed_clip || !times_) return video;

    const std::string event_file = fmt::format("{}_{}.mp4", clip.video, clip.event);
    const std::optional<fs::path> event = finder_.search(event_file, place);
    const bool has_whole_video = !event && finder_.search(clip.video + ".mp4", place);
    if (!event && !has_whole_video && has_clips_) return video;
    // Annotations without event start times come with event clips, so report the event's clip as missing.
    if (event || (!has_whole_video && !times_->has_event_starts())) {
      video.path = event.value_or(root_ / event_file);
      video.segment = times_->in_event(clip, place);
    } else {
      video.path = finder_.find(clip.video + ".mp4", place);
      video.segment = times_->in_video(clip, place);
    }
    return video;
  }

 private:
  fs::path root_;
  VideoFinder finder_;
  std::optional<GymTimes> times_;
  bool has_clips_ = false;
};

Dataset read_finegym_dataset(const Setting& settings) {
  const FineGymOptions given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const Subset subset = *std::ranges::find(subsets, given.subset, &Subset::name);
  const std::string gym = fmt::format("gym{}", subset.of);
  const std::vector<SplitList> lists = paths.split_lists(
      {gym + "_train_element_v1.0.txt", gym + "_train.txt"}, {gym + "_val_element.txt", gym + "_val.txt"});
  Locator locator(paths);

  Listing listing;
  for (const SplitList& list : lists) {
    listing.add(placed_lines(list.file), [&](const Line& line) -> std::optional<Video> {
      const auto [path, label] = labelled_clip_in(line, subset.of);
      if (label < subset.first || label > subset.last) return std::nullopt;
      Video video = locator.locate(path, line.place);
      video.label = label - subset.first;
      video.split = list.split;
      return video;
    });
  }
  return listing.finish({.source = paths.folder(),
                         .classes = read_finegym_classes(paths, subset, listing),
                         .benchmark = std::string(subset.name)});
}

}  // namespace

DatasetFormat finegym_format() {
  return format_of<FineGymOptions>("finegym", read_finegym_dataset,
                                   "FineGym's elements, whose validation split is scored as `test`.");
}

}  // namespace reelmark::data
