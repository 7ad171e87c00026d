#include "data/perception_file.hpp"
#include <fmt/format.h>
#include "core/files.hpp"
#include "data/dataset_paths.hpp"
#include "data/rows.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

std::vector<int> frames_in(const JsonView& entry) {
  std::vector<int> frames;
  for (const JsonView& item : entry.at("frame_ids").items()) {
    const int frame = item.whole();
    if (!frames.empty() && frame < frames.back())
      item.reject(fmt::format("frame {} follows frame {}; they must ascend", frame, frames.back()));
    frames.push_back(frame);
  }
  return frames;
}

constexpr double microseconds = 1e6;

void read_metadata(const JsonView& metadata, PerceptionVideo& video) {
  video.split = split_in(metadata.at("split"));
  video.frame_rate = metadata.at("frame_rate").number();
  video.frames = metadata.at("num_frames").whole();
  const std::vector<JsonView> resolution = metadata.at("resolution").items();
  if (resolution.size() != 2) metadata.at("resolution").reject("expected [height, width]");
  video.height = resolution[0].whole();
  video.width = resolution[1].whole();
  if (const auto moves = metadata.find("is_camera_moving")) video.camera_moves = moves->flag();
}

BoxTrack object_in(const JsonView& entry) {
  BoxTrack track = box_track_in(entry);
  if (track.frames.empty()) entry.reject("has no box");
  if (const auto marks = entry.find("initial_tracking_box")) {
    const std::vector<JsonView> flags = marks->items();
    track.query = std::ranges::find_if(flags, &JsonView::flag) - flags.begin();
    if (track.query >= std::min(flags.size(), track.boxes.size())) marks->reject("marks none of the boxes");
  }
  return track;
}

PointTrack point_in(const JsonView& entry) {
  PointTrack track = point_track_in(entry);
  if (track.frames.empty()) entry.reject("has no point");
  return track;
}

ChoiceQuestion choice_in(const JsonView& entry) {
  ChoiceQuestion question{.id = entry.at("id").whole(),
                          .text = std::string(entry.at("question").text()),
                          .reasoning = lower_case(entry.text_of("reasoning"))};
  for (const JsonView& option : entry.at("options").items()) question.options.emplace_back(option.text());
  if (question.options.empty()) entry.at("options").reject("is empty");
  for (const JsonView& tag : entry.items_of("tag")) question.tags.push_back(lower_case(tag.text()));
  if (const auto answer = entry.find("answer_id"); answer && answer->number() != -1) {
    question.answer = answer->whole();
    if (*question.answer >= std::ssize(question.options))
      answer->reject(fmt::format("is {}; expected 0 to {}", *question.answer, question.options.size() - 1));
  }
  return question;
}

GroundedQuestion grounded_in(const JsonView& entry) {
  GroundedQuestion question{.id = entry.at("id").whole(),
                            .text = std::string(entry.at("question").text()),
                            .area = lower_case(entry.text_of("area")),
                            .reasoning = lower_case(entry.text_of("reasoning"))};
  for (const JsonView& answer : entry.items_of("answers")) question.answers.push_back(answer.whole());
  return question;
}

template <class Item>
std::vector<Item> items_in(const std::vector<JsonView>& entries, Item (*read)(const JsonView&)) {
  std::vector<Item> items;
  for (const JsonView& entry : entries) {
    Item item = read(entry);
    if (std::ranges::count(items, item.id, &Item::id) > 0)
      entry.reject(fmt::format("the id {} appears twice", item.id));
    items.push_back(std::move(item));
  }
  return items;
}

std::vector<Event> events_in(const std::vector<JsonView>& entries, std::map<int, std::string>& names) {
  std::vector<Event> events;
  for (const JsonView& entry : entries) {
    const auto [start, end] = entry.at("timestamps").numbers<2>();
    const int label = entry.at("label_id").whole();
    events.push_back({.label = label, .when = {.start = start / microseconds, .end = end / microseconds}});
    if (entry.find("label")) names.emplace(label, trimmed(entry.text_of("label")));
  }
  return events;
}

// Adds to `filled` the tasks that it has annotations for.
PerceptionFile::Entry perception_entry(std::string_view id, const JsonView& json, TaskKeys& filled) {
  PerceptionFile::Entry entry{.video = {.id = std::string(id)}};
  PerceptionVideo& video = entry.video;
  if (json.is_list()) {
    video.questions = items_in(json.items(), choice_in);
    entry.tasks.insert(choices_key);
    filled.insert(choices_key);
    return entry;
  }
  const std::optional<JsonView> metadata = json.find("metadata");
  entry.has_metadata = metadata.has_value();
  if (metadata) read_metadata(*metadata, video);
  const auto list_of = [&](std::string_view task) {
    if (json.find(task)) entry.tasks.insert(task);
    std::vector<JsonView> items = json.items_of(task);
    if (!items.empty()) filled.insert(task);
    return items;
  };
  video.objects = items_in(list_of(objects_key), object_in);
  video.points = items_in(list_of(points_key), point_in);
  video.questions = items_in(list_of(choices_key), choice_in);
  video.grounded = items_in(list_of(grounded_key), grounded_in);
  video.actions = events_in(list_of(actions_key), entry.action_names);
  video.sounds = events_in(list_of(sounds_key), entry.sound_names);
  return entry;
}

TaskKeys tasks_named_in(const fs::path& file) {
  TaskKeys named;
  for (const std::string_view task : perception_keys) {
    if (file.filename().string().find(task) != std::string::npos) named.insert(task);
  }
  return named;
}

// The file of the grounded questions also has the objects that answer them.
std::string_view own_task_of(const fs::path& file, TaskKeys filled) {
  if (const TaskKeys named = tasks_named_in(file); named.size() == 1 && filled.contains(*named.begin()))
    return *named.begin();
  if (filled.contains(grounded_key)) filled.erase(objects_key);
  return filled.size() == 1 ? *filled.begin() : "";
}

}  // namespace

BoxTrack box_track_in(const JsonView& entry) {
  BoxTrack track{.id = entry.at("id").whole(), .frames = frames_in(entry)};
  const JsonView boxes = entry.at("bounding_boxes");
  track.boxes.reserve(track.frames.size());
  for (const JsonView& box : boxes.items()) {
    const auto [left, top, right, bottom] = box.numbers<4>();
    track.boxes.push_back({.left = left, .top = top, .right = right, .bottom = bottom});
  }
  if (track.boxes.size() != track.frames.size())
    boxes.reject(fmt::format("has {}, but frame_ids has {}", counted(track.boxes.size(), "item"),
                             track.frames.size()));
  return track;
}

PointTrack point_track_in(const JsonView& entry) {
  PointTrack track{.id = entry.at("id").whole(), .frames = frames_in(entry)};
  const JsonView points = entry.at("points");
  const std::vector<JsonView> rows = points.items();
  if (rows.empty() && track.frames.empty()) return track;
  const std::string layout = fmt::format(
      "expected [[y, ...], [x, ...]]: two lists, each as long as frame_ids ({})", track.frames.size());
  if (rows.size() != 2) points.reject(layout);
  const std::vector<JsonView> ys = rows[0].items();
  const std::vector<JsonView> xs = rows[1].items();
  if (ys.size() != track.frames.size() || xs.size() != ys.size()) points.reject(layout);
  for (std::size_t i = 0; i < ys.size(); ++i)
    track.points.push_back({.x = xs[i].number(), .y = ys[i].number()});
  return track;
}

PerceptionFile read_perception_file(const fs::path& path) {
  const JsonFile json(path);
  PerceptionFile file{.path = path};
  TaskKeys filled;
  for (const auto& [id, entry] : json.root().members())
    file.entries.push_back(perception_entry(id, entry, filled));
  file.own_task = own_task_of(path, filled);
  return file;
}

VideoIdList read_video_id_list(const fs::path& path) {
  const std::optional<Split> split = split_named_in(path.filename());
  TaskKeys tasks = tasks_named_in(path);
  if (path.filename().string().starts_with("localisation_challenge")) tasks = {actions_key, sounds_key};
  if (!split || tasks.empty())
    fail<InputError>(
        "{}: the name of a list of videos must give its task and its split, as mc_question_valid_id_list.csv "
        "does",
        path.string());
  VideoIdList list{.path = path, .tasks = tasks, .split = *split};
  // The publisher puts all the ids in one row, and a spreadsheet puts them in a column.
  std::string text = read_text(path);
  std::erase(text, '"');
  std::ranges::replace_if(text, [](char c) { return c == ',' || c == ';' || c == '\t'; }, '\n');
  for (const std::string_view cell : lines_of(text)) {
    const std::string id = trimmed(cell);
    if (!id.empty() && lower_case(id) != "video_id" && lower_case(id) != "id") list.ids.insert(id);
  }
  if (list.ids.empty()) fail<InputError>("{}: lists no video", path.string());
  return list;
}

}  // namespace reelmark::data
