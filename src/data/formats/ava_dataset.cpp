#include "data/annotated.hpp"
#include "data/ava_files.hpp"
#include "data/formats/builtin.hpp"
#include "data/keyframes.hpp"

namespace reelmark::data {
namespace {

struct AvaOptions {
  Options options;
  DatasetPaths paths{options,
                     "The publisher's folder, with lists such as `ava_val_v2.2.csv`, the excluded "
                     "timestamps and the label maps.",
                     NamedVideos::help};
  const Setting* boxes = read_boxes_option(options);
  const Setting* label_map = options.declare(
      {.key = "label_map",
       .help = "The `.pbtxt` file that names the classes to score, or `all` to score every class.",
       .values = "A path, or `all`",
       .fallback_text = "The challenge's map of 60 classes"});
  // Negative if the job does not give it.
  double starts_at = options.with_default("0 for files, and 900 for folders of frames")
                         .number("starts_at", -1, {0, 1e6},
                                 "The second of the film at which each video begins. Set it to 900 for files "
                                 "that hold only the annotated 15 minutes.");
  std::string version =
      options.choice("version", "v2.2", {"v2.1", "v2.2"}, "The release of the annotations.");
};

constexpr double cut_start = 900;  // The annotated quarter of an hour, which is often cut out beforehand.
constexpr double ava_frame_rate = 30;
constexpr int max_actions = 10'000;

std::string place_of(const fs::path& file, const AvaRow& row) {
  return fmt::format("{}:{}", file.string(), row.line);
}

void require_valid_row(const fs::path& file, const AvaRow& row, std::size_t actions) {
  constexpr double slack = 0.5;  // Detectors overshoot the frame a little.
  const Box& box = *row.box;
  if (std::max(box.right, box.bottom) > 1 + slack || std::min(box.left, box.top) < -slack)
    fail<InputError>("{}: the box is outside 0..1; divide pixels by the frame's width and height",
                     place_of(file, row));
  if (box.right < box.left || box.bottom < box.top)
    fail<InputError>("{}: the box ends before it starts; expected x1,y1,x2,y2, and not a width and a height",
                     place_of(file, row));
  // A detector's row has -1 or nothing where it met no annotated person.
  if (row.action && (*row.action == 0 || std::cmp_greater(*row.action, actions)))
    fail<InputError>("{}: the action is {}; expected 1 to {}", place_of(file, row), *row.action, actions);
}

void add_action(Person& person, const AvaRow& row) {
  if (row.action > 0 && std::ranges::count(person.actions, *row.action) == 0)
    person.actions.push_back(*row.action);
}

class AvaReader {
 public:
  explicit AvaReader(const Setting& settings)
      : given_{Options(settings)},
        dataset_{.source = given_.paths.annotations().path(),
                 .benchmark = "ava",
                 .frame_rate = ava_frame_rate,
                 .annotations = annotations_} {}

  Dataset read() && {
    if (!fs::is_directory(dataset_.source))
      given_.paths.annotations().reject(
          fmt::format("expected the folder that holds ava_val_{}.csv", given_.version));
    read_classes();
    for (const Split split : {Split::train, Split::val, Split::test}) read_split(split);
    if (dataset_.videos.empty())
      fail<InputError>("{0}: has no rows in ava_train_{1}.csv or ava_val_{1}.csv", dataset_.source.string(),
                       given_.version);
    for (int action = 1; annotations_->label_map == every_ava_class && action <= std::ssize(dataset_.classes);
         ++action)
      annotations_->scored.push_back(action);
    annotations_->content = content_of(files_);
    add_detections(settings_, dataset_, *annotations_);
    find_videos();
    return std::move(dataset_);
  }

 private:
  // Empty if the folder lacks it.
  fs::path file(const std::string& name) {
    return fs::exists(dataset_.source / name) ? files_.emplace_back(dataset_.source / name) : fs::path();
  }

  void name_class(int action, const std::string& name) {
    for (auto next = std::ssize(dataset_.classes) + 1; next <= action; ++next)
      dataset_.classes.push_back(std::to_string(next));
    if (!name.empty()) dataset_.classes[action - 1] = name;
  }

  // Empty if all classes are scored.
  fs::path scored_classes_file() {
    if (const Setting* named = given_.label_map)
      return named->value == every_ava_class ? fs::path() : files_.emplace_back(named->path());
    const std::string name = fmt::format("ava_action_list_{}_for_activitynet_{}.pbtxt", given_.version,
                                         given_.version == "v2.2" ? 2019 : 2018);
    fs::path found = file(name);
    if (found.empty())
      settings_.reject(fmt::format(
          R"({} lacks {}, which names the 60 classes of the published figures; add it, name it in label_map, or set label_map = "all" to score every class)",
          dataset_.source.string(), name));
    return found;
  }

  void read_classes() {
    const fs::path scored = scored_classes_file();
    annotations_->label_map = scored.empty() ? every_ava_class : scored;
    for (const fs::path& map : {scored, file(fmt::format("ava_action_list_{}.pbtxt", given_.version))}) {
      if (map.empty()) continue;
      for (const auto& [action, name] : read_ava_label_map(map)) {
        if (action < 1 || action > max_actions)
          fail<InputError>("{}: has the id {}; expected 1 to {}", map.string(), action, max_actions);
        name_class(action, name);
        if (map == scored && std::ranges::count(annotations_->scored, action) == 0)
          annotations_->scored.push_back(action);
      }
    }
  }

  VideoKeyframes& video(std::string_view id, Split split, const std::string& place) {
    const auto [found, is_new] = places_.try_emplace(std::string(id), dataset_.videos.size());
    if (is_new) {
      dataset_.videos.push_back({.id = found->first, .split = split});
      annotations_->videos.emplace_back();
    }
    if (const Split first = dataset_.videos[found->second].split; first != split)
      fail<InputError>("{}: {} is in the split {} too", place, id, name_of(first));
    return annotations_->videos[found->second];
  }

  void read_split(Split split) {
    const std::string stem = "ava_" + name_of(split);
    annotations_->excluded[split] = file(fmt::format("{}_excluded_timestamps_{}.csv", stem, given_.version));
    const fs::path list =
        file(fmt::format("{}_{}.{}", stem, given_.version, split == Split::test ? "txt" : "csv"));
    if (list.empty()) return;
    if (split == Split::test) {
      for (const auto& [place, id] : placed_lines(list)) video(id, split, place);
      return;
    }
    annotations_->truth[split] = list;
    const std::string place = list;
    read_ava_rows(list, [&](const AvaRow& row) {
      VideoKeyframes& keyed = video(row.video, split, place);
      if (!row.box) return;
      require_valid_row(list, row, max_actions);
      Person& person = keyed.person(row.second, *row.box);
      person.is_annotated = true;
      add_action(person, row);
      name_class(row.action.value_or(0), "");
    });
  }

  // Toolboxes extract only the annotated 15 minutes. If the first folder has too many frames for that, the
  // job must give `starts_at`.
  void require_frames_of_a_cut(const fs::path& folder) {
    if (given_.starts_at >= 0 || std::exchange(counted_frames_, true)) return;
    constexpr double max_cut_seconds = 1000;
    const double rate = read_frame_rate(given_.options).value_or(ava_frame_rate);
    const auto frames = static_cast<double>(std::distance(fs::directory_iterator(folder), {}));
    if (frames / rate <= max_cut_seconds) return;
    settings_.reject(
        fmt::format("{} holds {:.0f} minutes at {} frames a second; set starts_at = 0 if it is the whole "
                    "film, or 900 if it starts with the annotated quarter of an hour",
                    folder.string(), frames / rate / 60, rate));
  }

  // Each video's segment is its annotated stretch, so that only this part is checked before training.
  void find_videos() {
    const NamedVideos named(settings_);
    for (std::size_t i = 0; i < dataset_.videos.size(); ++i) {
      Video& video = dataset_.videos[i];
      VideoKeyframes& keyed = annotations_->videos[i];
      video.path = named.find({video.id});
      if (keyed.keyframes.empty()) continue;
      const double first = keyed.keyframes.begin()->first;
      const bool is_cut = first >= cut_start && fs::is_directory(video.path);
      if (is_cut) require_frames_of_a_cut(video.path);
      keyed.first_timestamp = given_.starts_at >= 0 ? given_.starts_at : (is_cut ? cut_start : 0);
      if (first < keyed.first_timestamp)
        settings_.reject(fmt::format("{} has a box at second {}, before the video starts at {}", video.id,
                                     first, keyed.first_timestamp));
      video.segment = {.start = std::max(0.0, first - keyed.first_timestamp - 2),
                       .end = keyed.keyframes.rbegin()->first - keyed.first_timestamp + 2};
    }
  }

  AvaOptions given_;
  const Setting& settings_ = given_.options.table();
  std::shared_ptr<KeyframeAnnotations> annotations_ = std::make_shared<KeyframeAnnotations>();
  Dataset dataset_;
  std::vector<fs::path> files_;
  std::unordered_map<std::string, std::size_t> places_;
  bool counted_frames_ = false;
};

Dataset read_ava_dataset(const Setting& settings) { return AvaReader(settings).read(); }

}  // namespace

Person& VideoKeyframes::person(double stamp, const Box& box) {
  std::vector<Person>& people = keyframes[stamp];
  const auto found = std::ranges::find(people, box, &Person::box);
  return found != people.end() ? *found : people.emplace_back(Person{.box = box});
}

const Setting* read_boxes_option(const Options& options) {
  return options.declare(
      {.key = "boxes",
       .help = "A person detector's CSV files, with rows `video,timestamp,x1,y1,x2,y2,action,score` and "
               "coordinates from 0 to 1. `truth` tests on the annotated boxes, which flatters the score.",
       .values = "A path, a list of paths, or `truth`",
       .is_list = true,
       .fallback_text = "Required"});
}

void add_detections(const Setting& settings, const Dataset& dataset, KeyframeAnnotations& annotations) {
  const Options options(settings);
  const Setting* boxes = read_boxes_option(options);
  if (boxes == nullptr)
    settings.reject(
        "needs boxes: a person detector's CSV files, or \"truth\" to test on the annotated boxes");
  annotations.tests_on_truth = boxes->value == "truth";
  if (annotations.tests_on_truth) return;
  std::map<std::string, std::size_t, std::less<>> places;
  for (const Video& video : dataset.videos) places.emplace(video.id, places.size());
  for (const Setting& item : boxes->items()) {
    const fs::path file = item.path();
    bool names_a_video = false;
    read_ava_rows(file, [&](const AvaRow& row) {
      const auto found = places.find(row.video);
      if (found == places.end() || !row.box) return;
      names_a_video = true;
      require_valid_row(file, row, dataset.classes.size());
      const double score = row.last.value_or(1);
      if (score < 0 || score > 1)
        fail<InputError>("{}: the score is {}; expected 0 to 1", place_of(file, row), score);
      Person& person = annotations.videos[found->second].person(row.second, *row.box);
      person.detected = std::max(person.detected, score);
      add_action(person, row);
    });
    if (!names_a_video)
      item.reject(
          fmt::format("{} has no box of a listed video, such as {}", file.string(), dataset.videos[0].id));
    annotations.content = annotations.content.then(content_of({&file, 1}));
  }
}

DatasetFormat ava_format() {
  return format_of<AvaOptions>("ava", read_ava_dataset,
                               "AVA's people and their actions, for action detection.",
                               /*gives_labels=*/false);
}

}  // namespace reelmark::data
