#include <fmt/ostream.h>

#include "core/files.hpp"
#include "core/log.hpp"
#include "core/pattern.hpp"
#include "data/found_boxes.hpp"
#include "tasks/perception/tracking_task.hpp"
#include "tasks/questions/asking.hpp"

namespace reelmark::tasks {
namespace {

// Gets a grounded question's boxes in the middle frame from a served model.
class BoxAsker {
 public:
  explicit BoxAsker(const Options& options)
      : scale_(options.number(
            "box_scale", 1000, {1, 1e6},
            "The number that stands for the frame's whole width or height in that model's boxes.")),
        rows_first_(options.choice("box_order", "xy", {"xy", "yx"},
                                   "Which coordinate that model gives first.") == "yx"),
        short_side_(read_short_side(options, 448)) {}

  Request request(const Endpoint& model, const Graph& graph, std::size_t video,
                  const GroundedQuestion& question) const {
    return {
        .endpoint = &model,
        .messages = {{.video_input =
                          video_input_of(graph, video, {.rule = FrameChoice::Rule::middle}, short_side_),
                      .text = fmt::format(
                          "This is the middle frame of a video. Find the objects that this asks for: {}\n"
                          "Reply with a JSON list that has a box for each, the likeliest first. A box is {}, "
                          "from 0 to {:g} across the image's width and height.",
                          question.text, rows_first_ ? "[y1, x1, y2, x2]" : "[x1, y1, x2, y2]", scale_)}},
        .max_tokens = 512,
        .reader = [*this](std::string_view reply) -> std::string {
          const std::vector<DetectedBox> found = boxes_in(reply, 0);
          // An empty list says that it sees none.
          if (found.empty()) return conclusion_of(reply).find("[]") != std::string::npos ? "none" : "";
          const Box& box = found[0].box;
          return fmt::format("{:.2f} {:.2f} {:.2f} {:.2f}", box.left, box.top, box.right, box.bottom);
        }};
  }

  std::vector<DetectedBox> boxes_in(std::string_view reply, int frame) const {
    constexpr std::size_t max_boxes = 10;
    static const Pattern lists(R"(\[((?:\s*+-?[\d.]++\s*+,){3}\s*+-?[\d.]++\s*+)\])");
    static const Pattern numbers(R"((-?[\d.]++))");
    std::vector<DetectedBox> found;
    for (const std::string& list : lists.all_in(conclusion_of(reply))) {
      std::vector<double> values;
      for (const std::string& number : numbers.all_in(list))
        values.push_back(parse_number<double>(number).value_or(0));
      const double scale = std::ranges::max(values) <= 1 ? 1 : scale_;
      const auto share = [&](std::size_t i) {
        return std::clamp(values[rows_first_ ? i ^ 1 : i] / scale, 0.0, 1.0);
      };
      const Box box = {.left = share(0), .top = share(1), .right = share(2), .bottom = share(3)};
      if (box.left < box.right && box.top < box.bottom && found.size() < max_boxes)
        found.push_back({.frame = frame, .box = box, .score = 1 / static_cast<double>(found.size() + 1)});
    }
    return found;
  }

 private:
  double scale_;
  bool rows_first_;
  int short_side_;
};

bool has_grounded_question_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.grounded,
                             [](const GroundedQuestion& question) { return !question.answers.empty(); });
}

// Scoring would report a missing track too, but only after all the tracking is done.
void require_grounded_answers(const PerceptionVideo& video, const Dataset& dataset) {
  for (const GroundedQuestion& question : video.grounded) {
    for (const int answer : question.answers) {
      if (std::ranges::count(video.grounded_objects, answer, &BoxTrack::id) > 0) continue;
      fail<InputError>(
          "{}: object {} answers question {} of {}, but has no track; add the object_tracking annotations",
          dataset.source.string(), answer, question.id, video.id);
    }
  }
}

std::vector<int> annotated_frames(const PerceptionVideo& video) {
  std::set<int> frames;
  for (const BoxTrack& track : video.grounded_objects)
    frames.insert(track.frames.begin(), track.frames.end());
  return {frames.begin(), frames.end()};
}

class GroundedQuestions final : public TrackingTask {
 public:
  explicit GroundedQuestions(const Options& options)
      : TrackingTask({.scorer = "grounded-question",
                      .metric = "hota",
                      .items = "grounded questions",
                      .asks = [](const PerceptionVideo& video) { return !video.grounded.empty(); },
                      .has_answers = has_grounded_question_answers},
                     options, {"static", "features"}, /*both_ways=*/true) {
    const bool asks = options.has("boxes_from");
    const std::optional<Setting> file = options.when(!asks).file(
        "boxes", "A detector's boxes for each question. Give either this or `boxes_from`.");
    const std::optional<Setting> model = options.when(asks).text(
        "boxes_from", "A served model that is asked for the boxes in the middle frame.");
    options.when(asks).record("boxes_model", {});
    const BoxAsker asker(options.when(asks));
    if (asks) asker_ = asker;
    every_frame_ = read_every_frame(options);
    if (options.is_describing()) return;
    if (file.has_value() == asks)
      options.table().reject("give either boxes, a file, or boxes_from, a served model");
    source_ = asks ? model.value() : file.value();
  }

  Needs needs() const override {
    Needs needs = TrackingTask::needs();
    needs.asks = asker_.has_value();
    return needs;
  }

  Evaluation open(const Dataset& dataset) override {
    Evaluation evaluation = TrackingTask::open(dataset);
    evaluation.counts = [this](const Graph& graph) {
      Json counts = count_videos(graph);
      counts["questions_without_boxes"] = without_boxes(graph);
      return counts;
    };
    const Videos& listed = evaluation.videos.test;
    for (const std::size_t video : listed) require_grounded_answers(truth().videos[video], dataset);
    if (asker_) return evaluation;

    if (!fs::exists(source_.path())) source_.reject(source_.path().string() + " does not exist");
    boxes_ = read_detected_boxes(source_.path(), truth());
    content_ = digest_of(read_bytes(source_.path()));
    if (std::ranges::all_of(listed, [&](std::size_t video) { return targets(video).empty(); }))
      source_.reject(fmt::format("{} has no box for a video of the split '{}'", source_.path().string(),
                                 name_of(truth().videos[listed[0]].split)));
    return evaluation;
  }

  void plan(Graph& graph) override {
    if (asker_) graph.need_videos();
    graph.set_inputs(plan_tracker(graph).then(content_));
    if (!asker_) return declare_tracks(graph);

    model_ = &graph.endpoint(source_);
    options_.record("boxes_model", model_->identity());
    graph.ask([this, &graph] { return requests(graph); });
    graph.then([this, &graph](const Cluster&) {
      read_replies(graph);
      declare_tracks(graph);
    });
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    if (asker_) usage_.require_replies(graph);
    if (const std::size_t count = without_boxes(graph); count > 0)
      warn_from_any_rank(fmt::format("{}: {} has no box for {}; each scores 0", graph.name(),
                                     asker_ ? model_->name : source_.path().string(),
                                     counted(count, "question")));
    Scores scores = TrackingTask::score(graph, cluster);
    if (asker_) usage_.report(graph, scores);
    return scores;
  }

 private:
  std::vector<Request> requests(const Graph& graph) const {
    std::vector<Request> all;
    for (const std::size_t video : graph.test_videos()) {
      for (const GroundedQuestion& question : truth().videos[video].grounded)
        all.push_back(asker_->request(*model_, graph, video, question));
    }
    return all;
  }

  void read_replies(const Graph& graph) {
    const std::vector<Request> sent = requests(graph);
    const std::vector<Reply> replies = graph.replies_to(sent);
    usage_ = {};
    usage_.add(sent, replies);
    auto reply = replies.begin();
    for (const std::size_t index : graph.test_videos()) {
      const PerceptionVideo& video = truth().videos[index];
      for (const GroundedQuestion& question : video.grounded) {
        if (reply->failed()) unasked_.insert(fmt::format("{}/{}", video.id, question.id));
        boxes_[{index, question.id}] = asker_->boxes_in(reply++->text, video.frames / 2);
      }
    }
  }

  std::set<std::string> unasked() const override { return unasked_; }

  std::span<const DetectedBox> boxes_for(std::size_t video, const GroundedQuestion& question) const {
    const auto found = boxes_.find({video, question.id});
    return found != boxes_.end() ? found->second : std::span<const DetectedBox>();
  }

  std::size_t without_boxes(const Graph& graph) const {
    std::size_t count = 0;
    for (const std::size_t video : graph.test_videos()) {
      for (const GroundedQuestion& question : truth().videos[video].grounded)
        count += boxes_for(video, question).empty() ? 1 : 0;
    }
    return count - std::min(count, unasked_.size());
  }

  std::vector<TrackPoint> targets(std::size_t video) const override {
    std::vector<TrackPoint> given;
    for (const GroundedQuestion& question : truth().videos[video].grounded) {
      for (const DetectedBox& found : boxes_for(video, question))
        given.push_back({.frame = found.frame, .box = found.box});
    }
    return given;
  }

  // Every track lists the same frames, as the official evaluator needs.
  void write(std::ostream& file, std::size_t video, std::span<const Track> tracks) const override {
    const PerceptionVideo& asked = truth().videos[video];
    std::vector<int> frames = annotated_frames(asked);
    if (!is_scored() || every_frame_) frames = frames_from(0, asked, frames);
    file << R"({"grounded_question":{)";
    const char* separator = "";
    auto track = tracks.begin();
    for (const GroundedQuestion& question : asked.grounded) {
      if (unasked_.contains(fmt::format("{}/{}", asked.id, question.id))) continue;
      fmt::print(file, R"({}"{}":[)", std::exchange(separator, ","), question.id);
      const std::span<const DetectedBox> boxes = boxes_for(video, question);
      for (std::size_t i = 0; i < boxes.size(); ++i) {
        fmt::print(file, R"({}{{"id":{},"score":{},)", i > 0 ? "," : "", i, boxes[i].score);
        write_boxes(file, *track++, frames);
        file << '}';
      }
      file << ']';
    }
    file << "}}";
  }

  Setting source_;  // Of the boxes.
  std::optional<BoxAsker> asker_;
  const Endpoint* model_ = nullptr;
  Usage usage_;
  std::set<std::string> unasked_;
  bool every_frame_ = false;
  DetectedBoxes boxes_;
  Digest content_;
};

}  // namespace

TaskKind grounded_question_task() {
  return {
      .name = "grounded_question",
      .summary = "Tracks the objects that answer each question, from boxes in one frame, and reports HOTA.",
      .make = PerceptionBenchmark::make<GroundedQuestions>,
      .formats = {"perception_test"}};
}

}  // namespace reelmark::tasks
