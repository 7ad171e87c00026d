#include "metrics/scorers/hints.hpp"
#include "metrics/scorers/perception/files.hpp"
#include "metrics/scorers/segments.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

struct Localisation {
  std::vector<std::vector<Event>> truth;  // Its labels are places in `classes`.
  std::vector<SegmentClass> classes;      // The truth's, by rising id.
  std::map<int, std::size_t> places;
  std::vector<std::pair<int, ScoredSegment>> detections;

  Tally operator()(Defects& defects) const {
    std::vector<SegmentClass> filled = classes;
    for (const auto& [id, detection] : detections) {
      if (const auto found = places.find(id); found != places.end())
        filled[found->second].detections.push_back(detection);
      else if (id < std::ssize(filled) && !defects.corrected("label_gap"))
        filled[id].detections.push_back(detection);
    }
    const double third = defects.corrected("third_threshold") ? 0.3 : 0.30000000000000004;
    return tally_segments(truth, std::move(filled), {0.1, 0.2, third, 0.4, 0.5}, defects);
  }
};

ScorerInputs load_localisation(const ScoreRequest& request, Notes& notes) {
  const bool of_sound = request.task == "sound-localisation";
  const auto events = of_sound ? &PerceptionVideo::sounds : &PerceptionVideo::actions;
  PerceptionFiles files(
      request, {.key = of_sound ? "sound_localisation" : "action_localisation",
                .annotated = [&](const PerceptionVideo& video) { return !(video.*events).empty(); },
                .detects_in = of_sound ? &PerceptionVideo::lists_sounds : &PerceptionVideo::lists_actions});
  const VideoIndex& video_index = files.video_index();
  Localisation task;
  Values seconds(video_index.size() + 1);
  for (std::size_t index = 0; index < video_index.size(); ++index) {
    const PerceptionVideo& video = files.video(index);
    task.truth.push_back(video.*events);
    for (const Event& event : video.*events) task.places.emplace(event.label, 0);
    if (video.frame_rate > 0) seconds[index] = video.frames / video.frame_rate;
  }
  const auto& names = (of_sound ? files.truth().sound_names : files.truth().action_names).at(files.split());
  for (auto& [id, place] : task.places) {
    place = task.classes.size();
    task.classes.push_back({.name = names.contains(id) ? names.at(id) : std::to_string(id), .id = id});
  }
  for (std::vector<Event>& video : task.truth) {
    for (Event& event : video) event.label = static_cast<int>(task.places.at(event.label));
  }

  TimeHints hints;
  Occurrences foreign;
  files.read_predictions([&](std::size_t video, const JsonView& list) {
    const std::string_view name =
        video < video_index.size() ? std::string_view(video_index.ids()[video]) : "an unknown video";
    for (const JsonView& entry : list.items()) {
      const double score = entry.at("score").number();
      const int id = entry.at("label").whole();
      const auto [start, end] = entry.at("timestamps").numbers<2>();
      task.detections.emplace_back(
          id, ScoredSegment{.score = score, .video = video, .when = {.start = start, .end = end}});
      hints.see(task.detections.back().second.when, seconds[video], name);
      if (!task.places.contains(id)) foreign.add("label {} in {}", id, name);
    }
  });
  video_index.count_omitted(notes, "their segments count as missed");
  notes.count("unknown_videos", files.unknown_videos(), "video", "outside this split's truth",
              "their predictions count as false");
  notes.count("unknown_labels", foreign, "prediction", "of a class that this split's truth lacks",
              "no such class has a score of its own");
  hints.advise(notes);
  const auto is_instant = [](const std::vector<Event>& video) {
    return std::ranges::all_of(video, [](const Event& event) { return event.when.end < 0.01; });
  };
  if (std::ranges::all_of(task.truth, is_instant))
    fail<InputError>("{}: the timestamps look like seconds; expected microseconds, as published",
                     request.truth[0].string());
  return {.videos = video_index.ids(), .tally = std::move(task)};
}

Scorer localisation_scorer(std::string name) {
  return {.name = std::move(name),
          .metrics = {"map"},
          .defects = {{.name = "label_gap", .effect = "scores a label that the truth lacks as another class"},
                      {.name = "third_threshold",
                       .effect = "fails an overlap of exactly 0.3 at the threshold 0.3"},
                      zero_length_defect()},
          .joins_truth = true,
          .read = load_localisation};
}

}  // namespace

Scorer action_scorer() { return localisation_scorer("action-localisation"); }
Scorer sound_scorer() { return localisation_scorer("sound-localisation"); }

}  // namespace reelmark::metrics
