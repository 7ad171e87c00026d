#include <algorithm>
#include <unordered_map>
#include "reelmark/datasets/perception_test.hpp"
#include "reelmark/datasets/track_json.hpp"
#include "reelmark/support/error.hpp"
#include "split_json.hpp"

namespace reelmark {
namespace {

constexpr double microseconds = 1e6;

void read_metadata(const JsonView& metadata, PerceptionVideo& video) {
  const Split split = split_in(metadata.at("split"));
  if (video.frames > 0 && split != video.split)
    metadata.at("split").reject(fmt::format("an earlier file has this video in '{}'", name_of(video.split)));
  video.split = split;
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

// What an earlier file has is kept: that of the grounded questions repeats the objects.
template <class Item>
void join(const std::vector<JsonView>& entries, Item (*read)(const JsonView&), std::vector<Item>& items) {
  std::vector<int> ids;
  for (const JsonView& entry : entries) {
    Item item = read(entry);
    if (std::ranges::count(ids, item.id) > 0) entry.reject(fmt::format("the id {} appears twice", item.id));
    ids.push_back(item.id);
    if (std::ranges::count(items, item.id, &Item::id) == 0) items.push_back(std::move(item));
  }
}

void join_events(const std::vector<JsonView>& entries, std::vector<Event>& events,
                 std::map<int, std::string>& names) {
  if (!events.empty()) return;
  for (const JsonView& entry : entries) {
    const auto [start, end] = entry.at("timestamps").numbers<2>();
    const int label = entry.at("label_id").whole();
    events.push_back({.label = label, .when = {.start = start / microseconds, .end = end / microseconds}});
    names.emplace(label, entry.find("label") ? std::string(entry.text_of("label")) : std::to_string(label));
  }
}

void read_video(const JsonView& entry, PerceptionVideo& video, PerceptionTruth& truth) {
  if (entry.is_list()) {
    join(entry.items(), choice_in, video.questions);
    return;
  }
  if (const auto metadata = entry.find("metadata")) read_metadata(*metadata, video);
  join(entry.items_of("object_tracking"), object_in, video.objects);
  join(entry.items_of("point_tracking"), point_in, video.points);
  join(entry.items_of("mc_question"), choice_in, video.questions);
  join(entry.items_of("grounded_question"), grounded_in, video.grounded);
  join_events(entry.items_of("action_localisation"), video.actions, truth.action_names);
  join_events(entry.items_of("sound_localisation"), video.sounds, truth.sound_names);
  video.lists_actions |= entry.find("action_localisation").has_value();
  video.lists_sounds |= entry.find("sound_localisation").has_value();
}

}  // namespace

PerceptionTruth read_perception_truth(std::span<const std::filesystem::path> files) {
  PerceptionTruth truth;
  std::unordered_map<std::string, std::size_t> places;
  for (const std::filesystem::path& path : files) {
    const JsonFile file(path);
    for (const auto& [id, entry] : file.root().members()) {
      const auto [place, is_new] = places.emplace(id, truth.videos.size());
      if (is_new) truth.videos.push_back({.id = std::string(id)});
      read_video(entry, truth.videos[place->second], truth);
    }
  }
  return truth;
}

}  // namespace reelmark
