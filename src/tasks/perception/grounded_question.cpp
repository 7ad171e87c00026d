#include <fmt/ostream.h>
#include <set>
#include <utility>
#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "tasks/perception/box_asker.hpp"
#include "data/found_boxes.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "tasks/perception/tracking_task.hpp"

namespace reelmark {
namespace {

bool has_grounded_question_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.grounded,
                             [](const GroundedQuestion& question) { return !question.answers.empty(); });
}

// Scoring would find it too, but only after all is tracked.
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
  GroundedQuestions(const Setting& settings, std::uint64_t seed)
      : TrackingTask({.scorer = "grounded-question",
                      .metric = "hota",
                      .items = "grounded questions",
                      .asks = [](const PerceptionVideo& video) { return !video.grounded.empty(); },
                      .has_answers = has_grounded_question_answers},
                     {.trackers = {"static", "features"}, .both_ways = true}, settings, seed),
        every_frame_(settings.flag_or("every_frame", false)) {
    if ((settings.find("boxes") == nullptr) == (settings.find("boxes_from") == nullptr))
      settings.reject("give either boxes, a file, or boxes_from, a served model");
    if (settings.find("boxes") == nullptr) asker_.emplace(settings);
    source_ = settings.at(asker_ ? "boxes_from" : "boxes");
    source_.text();
  }

  void open(const Dataset& dataset) override {
    TrackingTask::open(dataset);
    for (const std::size_t video : listed()) require_grounded_answers(truth().videos[video], dataset);
    if (asker_) return;
    if (!fs::exists(source_.path())) source_.reject(source_.path().string() + " does not exist");
    boxes_ = read_found_boxes(source_.path(), truth());
    content_ = digest_of(read_bytes(source_.path()));
    if (std::ranges::all_of(listed(), [&](std::size_t video) { return targets(video).empty(); }))
      source_.reject(fmt::format("{} has no box for a video of the split '{}'", source_.path().string(),
                                 name_of(truth().videos[listed()[0]].split)));
  }

  Needs needs() const override {
    Needs needs = TrackingTask::needs();
    if (!asker_) return needs;
    needs.pixels = true;
    needs.surveyed = false;
    needs.consulted = {source_};
    return needs;
  }

  void consult(std::span<const Endpoint* const> models) override { model_ = models[0]; }

  std::vector<Request> requests(const TaskData& data) const override {
    std::vector<Request> all;
    for (const std::size_t video : data.without_failed(listed())) {
      for (const GroundedQuestion& question : truth().videos[video].grounded)
        all.push_back(asker_->request(*model_, data, video, question));
    }
    return all;
  }

  void hear(const TaskData& data) override {
    const std::vector<Request> sent = requests(data);
    const std::vector<Reply> replies = data.questioner->replies_to(sent);
    usage_ = {};
    usage_.add(sent, replies);
    auto reply = replies.begin();
    for (const std::size_t index : data.without_failed(listed())) {
      const PerceptionVideo& video = truth().videos[index];
      for (const GroundedQuestion& question : video.grounded) {
        if (reply->failed()) unasked_.insert(fmt::format("{}/{}", video.id, question.id));
        boxes_[{index, question.id}] = asker_->boxes_in(reply++->text, video.frames / 2);
      }
    }
  }

  Digest inputs() const override { return TrackingTask::inputs().then(content_); }

  Json counts(const TaskData& data) const override {
    Json json = TrackingTask::counts(data);
    json["questions_without_boxes"] = without_boxes(data);
    return json;
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    if (!cluster.world.is_root()) return {};
    if (asker_) usage_.require_replies(data);
    if (const std::size_t count = without_boxes(data); count > 0)
      warn_from_any_rank(fmt::format("{}: {} has no box for {}; each scores 0", data.name,
                                     asker_ ? model_->name : source_.path().string(),
                                     counted(count, "question")));
    Scores scores = TrackingTask::run(data, cluster);
    if (asker_) usage_.report(data, scores);
    return scores;
  }

 private:
  Json own_settings() const override {
    Json json = TrackingTask::own_settings();
    json.update(asker_ ? asker_->settings(*model_) : Json{{"boxes", file_name(&source_)}});
    json["every_frame"] = every_frame_;
    return json;
  }

  std::set<std::string> unasked() const override { return unasked_; }

  // All that the rest knows of where boxes come from.
  std::span<const FoundBox> boxes_for(std::size_t video, const GroundedQuestion& question) const {
    const auto found = boxes_.find({video, question.id});
    return found != boxes_.end() ? found->second : std::span<const FoundBox>();
  }

  std::size_t without_boxes(const TaskData& data) const {
    std::size_t count = 0;
    for (const std::size_t video : data.without_failed(listed())) {
      for (const GroundedQuestion& question : truth().videos[video].grounded)
        count += boxes_for(video, question).empty() ? 1 : 0;
    }
    return count - std::min(count, unasked_.size());
  }

  std::vector<TrackPoint> targets(std::size_t video) const override {
    std::vector<TrackPoint> given;
    for (const GroundedQuestion& question : truth().videos[video].grounded) {
      for (const FoundBox& found : boxes_for(video, question))
        given.push_back({.frame = found.frame, .box = found.box});
    }
    return given;
  }

  // Every track lists the same frames, as the official evaluator needs.
  void write(std::ostream& file, std::size_t video, std::span<const Track> paths) const override {
    const PerceptionVideo& asked = truth().videos[video];
    std::vector<int> frames = annotated_frames(asked);
    if (!is_scored() || every_frame_) frames = frames_from(0, asked, frames);
    file << R"({"grounded_question":{)";
    const char* separator = "";
    auto path = paths.begin();
    for (const GroundedQuestion& question : asked.grounded) {
      if (unasked_.contains(fmt::format("{}/{}", asked.id, question.id))) continue;
      fmt::print(file, R"({}"{}":[)", std::exchange(separator, ","), question.id);
      const std::span<const FoundBox> boxes = boxes_for(video, question);
      for (std::size_t i = 0; i < boxes.size(); ++i) {
        fmt::print(file, R"({}{{"id":{},"score":{},)", i > 0 ? "," : "", i, boxes[i].score);
        write_boxes(file, *path++, frames);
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
  bool every_frame_;
  FoundBoxes boxes_;
  Digest content_;
};

}  // namespace

TaskKind grounded_question_task() {
  Names keys = BoxAsker::keys();
  keys.insert(keys.end(), {"boxes", "every_frame"});
  return perception_kind<GroundedQuestions>("grounded_question", TrackingTask::keys_with(keys));
}

}  // namespace reelmark
