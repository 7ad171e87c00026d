#include "data/activitynet.hpp"
#include "data/json_view.hpp"
#include "data/labels.hpp"
#include "metrics/scorers/hints.hpp"
#include "metrics/scorers/segments.hpp"
#include "metrics/scorers/video_index.hpp"

namespace reelmark::metrics {
namespace {

// The ninth threshold is just below 0.9, as NumPy's linspace gives it.
const Values thresholds = {0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.8999999999999999, 0.95};

using Labels = std::map<std::string, std::size_t>;  // By their composed names.

std::size_t label_in(const JsonView& value, const Labels& labels) {
  const auto found = labels.find(composed(value.text()));
  if (found != labels.end()) return found->second;
  Names known;
  for (const auto& [name, label] : labels) known.emplace_back(name);
  const std::string advice = suggestion(value.text(), known);
  value.reject(fmt::format("'{}' is not a class of this split's truth; {}", value.text(),
                           advice.size() < 200 ? advice : "expected a name such as '" + known[0] + "'"));
}

ScorerInputs load_activitynet(const ScoreRequest& request, Notes& notes) {
  // MMAction2's evaluator scores all of a file, whichever split it holds.
  std::optional<Split> unmarked;
  if (request.truth.size() == 1) unmarked = parse_split(request.split).value_or(Split::val);
  ActivityNetTruth truth = read_activitynet_truth(request.truth, unmarked);
  std::set<Split> annotated;
  for (const UntrimmedVideo& video : truth.videos) {
    if (!video.events.empty()) annotated.insert(video.split);
  }
  const Split split = chosen_split(request, annotated, "segments");
  std::erase_if(truth.videos, [&](const UntrimmedVideo& video) { return video.split != split; });
  Names ids;
  for (const UntrimmedVideo& video : truth.videos) ids.push_back(video.id);
  VideoIndex video_index(ids, request, "segments");
  Labels labels;
  std::vector<std::vector<Event>> events(video_index.size());
  Values seconds(video_index.size() + 1);
  for (const UntrimmedVideo& video : truth.videos) {
    for (const Event& event : video.events) labels.emplace(composed(truth.classes[event.label]), event.label);
    const std::optional<std::size_t> index = video_index.find(video.id);
    if (!index) continue;
    events[*index] = video.events;
    seconds[*index] = video.seconds;
    for (const Event& event : video.events) seconds[*index] = std::max(seconds[*index], event.when.end);
    if (video.events.empty()) video_index.allow_omission(*index);
  }

  const JsonFile file(request.predictions);
  if (file.root().find("database"))
    file.root().reject("holds annotations; expected predictions, under 'results'");
  std::vector<SegmentClass> classes;
  for (const std::string& name : truth.classes) classes.push_back({.name = name});
  TimeHints hints;
  Occurrences unknown;
  Occurrences prefixed;
  std::set<std::string_view> seen;
  for (const auto& [name, list] : file.root().at("results").members()) {
    const std::string_view id = activitynet_id(name);
    if (!seen.insert(id).second) list.reject("appears both with and without v_");
    if (request.left_out.contains(std::string(id))) continue;
    if (id != name) prefixed.add("{}", name);
    const std::size_t video = video_index.find(id).value_or(video_index.size());
    if (video == video_index.size())
      unknown.add("{}", name);
    else
      video_index.mark_predicted(video);
    for (const JsonView& entry : list.items()) {
      const auto [start, end] = entry.at("segment").numbers<2>();
      const ScoredSegment detection{
          .score = entry.at("score").number(), .video = video, .when = {.start = start, .end = end}};
      classes[label_in(entry.at("label"), labels)].detections.push_back(detection);
      hints.see(detection.when, seconds[video], name);
    }
  }
  video_index.count_omitted(notes, "their segments count as missed");
  notes.count("unknown_videos", unknown, "video", "outside this split's truth",
              "their predictions count as false");
  notes.warn(prefixed, "id", "with v_ in front",
             "read without it, which the official evaluator would not do");
  for (const char* key : {"version", "external_data"}) {
    if (!file.root().find(key))
      notes.warnings.push_back(
          fmt::format("the predictions have no '{}', which the official evaluator requires", key));
  }
  hints.advise(notes);
  return {.videos = video_index.ids(),
          .tally = [events = std::move(events), classes = std::move(classes)](Defects& defects) {
            return tally_segments(events, classes, thresholds, defects);
          }};
}

}  // namespace

Scorer activitynet_scorer() {
  return {.name = "activitynet",
          .metrics = {"map"},
          .defects = {zero_length_defect()},
          .joins_truth = true,
          .read = load_activitynet};
}

}  // namespace reelmark::metrics
