#include "data/perception_file.hpp"
#include "metrics/scorers/hints.hpp"
#include "metrics/scorers/hota.hpp"
#include "metrics/scorers/means.hpp"
#include "metrics/scorers/perception/files.hpp"

namespace reelmark::metrics {
namespace {

const Names metrics = {"hota", "det_a", "ass_a", "loc_a"};
constexpr std::size_t max_tracks = 10;

struct Question {
  GroundedQuestion asked;
  std::vector<int> frames;  // Those in which an answer has a box.
  std::vector<BoxesByFrame> truth;
  std::optional<HotaCurve> curve;  // Empty if it is omitted.
};

Question question_of(const PerceptionFiles& files, std::size_t index, const GroundedQuestion& asked) {
  const std::vector<BoxTrack>& objects = files.video(index).grounded_objects;
  std::vector<const BoxTrack*> answers;
  std::set<int> frames;
  for (const int id : asked.answers) {
    const auto track = std::ranges::find(objects, id, &BoxTrack::id);
    if (track == objects.end())
      files.reject_truth(index, fmt::format("grounded_question: object {} answers question {}, but is not in "
                                            "object_tracking; give that file as a further --truth",
                                            id, asked.id));
    answers.push_back(&*track);
    for (std::size_t i = track->query; i < track->frames.size(); ++i) frames.insert(track->frames[i]);
  }
  Question question{.asked = asked, .frames = {frames.begin(), frames.end()}};
  for (const BoxTrack* track : answers) {
    BoxesByFrame& boxes = question.truth.emplace_back(frames.size());
    for (std::size_t i = track->query; i < track->frames.size(); ++i)
      boxes[*place_of_frame(question.frames, track->frames[i])] = track->boxes[i];
  }
  return question;
}

Box clipped(const Box& box) {
  const auto clip = [](double value) { return std::clamp(value, 0.0, 1.0); };
  return {.left = clip(box.left), .top = clip(box.top), .right = clip(box.right), .bottom = clip(box.bottom)};
}

struct AnswerReader {
  bool allows_gaps = false;
  CoordinateHints hints;
  Occurrences crowded;

  void watch(const Box& box, const Question& question, std::size_t frame) {
    std::vector<Box> truth;
    for (const BoxesByFrame& track : question.truth) {
      if (track[frame]) truth.push_back(track[frame].value());
    }
    hints.see(box);
    hints.compare(box, truth);
  }

  std::vector<BoxesByFrame> read(const JsonView& list, const Question& question, std::string_view video) {
    std::vector<JsonView> entries = list.items();
    if (entries.size() > max_tracks) {
      crowded.add("{} of {}", question.asked.id, video);
      std::ranges::stable_sort(entries, std::greater{},
                               [](const JsonView& entry) { return entry.at("score").number(); });
      entries.erase(entries.begin() + max_tracks, entries.end());
    }
    std::vector<BoxesByFrame> tracks;
    std::set<int> ids;
    for (const JsonView& entry : entries) {
      const BoxTrack track = box_track_in(entry);
      if (!ids.insert(track.id).second)
        entry.at("id").reject(fmt::format("track {} appears twice", track.id));
      BoxesByFrame& boxes = tracks.emplace_back();
      for (const int frame : question.frames) {
        const std::optional<std::size_t> place = place_of_frame(track.frames, frame);
        if (!place && !allows_gaps)
          entry.at("frame_ids")
              .reject(fmt::format(
                  "track {} lacks frame {}, which is scored; the official evaluator fails on that, and the "
                  "correction 'gaps' takes no box for no detection",
                  track.id, frame));
        if (place) watch(track.boxes[*place], question, boxes.size());
        boxes.push_back(place ? std::optional(clipped(track.boxes[*place])) : std::nullopt);
      }
    }
    return tracks;
  }
};

Values hota_values(const Hota& at) { return {at.hota, at.detection, at.association, at.localisation}; }

void add_curve(const HotaCurve& curve, Json& row) {
  for (const Hota& at : curve) {
    row["hota_by_threshold"].push_back(at.hota);
    row["true_positives"].push_back(at.hits);
    row["false_negatives"].push_back(at.misses);
    row["false_positives"].push_back(at.false_boxes);
  }
}

Tally tally_grounded(const std::vector<std::vector<Question>>& videos, const VideoIndex& video_index,
                     bool per_video, Defects& defects) {
  const Names columns(metrics.begin() + 1, metrics.end());
  Means means(metrics.size());
  Breakdown by_threshold(columns);
  Breakdown by_area(columns);
  Breakdown by_reasoning(columns);
  Json by_question = Json::array();
  for (std::size_t index = 0; index < videos.size(); ++index) {
    if (!video_index.is_covered(index) && !defects.corrected("omissions")) continue;
    for (const Question& question : videos[index]) {
      const HotaCurve curve = question.curve ? *question.curve : hota_curve(question.truth, {});
      Values mean(metrics.size());
      for (const Hota& at : curve) {
        const Values values = hota_values(at);
        by_threshold.add(fmt::format("{:.2f}", at.threshold), values);
        std::ranges::transform(mean, values, mean.begin(), std::plus{});
      }
      for (double& value : mean) value /= static_cast<double>(curve.size());
      means.add(index, mean);
      by_area.add(question.asked.area, mean);
      by_reasoning.add(question.asked.reasoning, mean);
      if (!per_video) continue;
      by_question.push_back(
          breakdown_row(fmt::format("{}/{}", video_index.ids()[index], question.asked.id), columns, mean));
      add_curve(curve, by_question.back());
    }
  }
  Tally tally{
      .measure = std::move(means),
      .breakdowns = {
          {"area", by_area.rows()}, {"reasoning", by_reasoning.rows()}, {"threshold", by_threshold.rows()}}};
  if (per_video) tally.breakdowns["question"] = by_question;
  return tally;
}

ScorerInputs load_grounded(const ScoreRequest& request, Notes& notes) {
  const auto has_answers = [](const GroundedQuestion& asked) { return !asked.answers.empty(); };
  const auto annotated = [&](const auto& video) { return std::ranges::any_of(video.grounded, has_answers); };
  PerceptionFiles files(request, {.key = "grounded_question", .annotated = annotated});
  const VideoIndex& video_index = files.video_index();
  std::vector<std::vector<Question>> videos(video_index.size());
  std::size_t questions = 0;
  for (std::size_t index = 0; index < video_index.size(); ++index) {
    for (const GroundedQuestion& asked : files.video(index).grounded) {
      if (!files.leaves_out(index, asked.id)) videos[index].push_back(question_of(files, index, asked));
    }
    questions += videos[index].size();
  }
  AnswerReader reader{.allows_gaps = request.corrects("gaps")};
  Occurrences omitted;
  files.read_predictions([&](std::size_t index, const JsonView& answers) {
    const std::string& id = video_index.ids()[index];
    for (const auto& [key, list] : answers.members()) {
      const auto question = std::ranges::find(videos[index], parse_number<int>(key).value_or(-1),
                                              [](const Question& each) { return each.asked.id; });
      if (question == videos[index].end())
        list.reject(fmt::format("the truth has no question {} in this video", key));
      question->curve = hota_curve(question->truth, reader.read(list, *question, id));
    }
    for (const Question& question : videos[index]) {
      if (!question.curve) omitted.add("{} of {}.grounded_question", question.asked.id, id);
    }
  });
  notes.counts["questions"] = questions;
  video_index.count_omitted(notes, omission_outcome(request));
  notes.count("omitted_questions", omitted, "question", "without an answer",
              "they score 0; the official evaluator refuses such a file");
  notes.count("crowded_questions", reader.crowded, "question", "with more than 10 tracks",
              "the 10 highest scores are kept");
  reader.hints.advise(notes, "[x1, y1, x2, y2]");
  return {.videos = video_index.ids(),
          .tally = std::bind_front(tally_grounded, std::move(videos), video_index, request.per_video)};
}

}  // namespace

Scorer grounded_scorer() {
  return {.name = "grounded-question",
          .metrics = metrics,
          .defects = {{.name = "gaps", .effect = "fails on a track that lacks a scored frame"},
                      omissions_defect()},
          .joins_truth = true,
          .read = load_grounded};
}

}  // namespace reelmark::metrics
