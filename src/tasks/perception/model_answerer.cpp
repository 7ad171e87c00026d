#include "core/random.hpp"
#include "tasks/perception/choice_task.hpp"
#include "tasks/questions/asking.hpp"

namespace reelmark::tasks {

namespace {

struct Asked {
  std::size_t video = 0;
  const ChoiceQuestion* question = nullptr;
};

class ModelAnswerer final : public ChoiceTask {
 public:
  explicit ModelAnswerer(const Options& options)
      : ChoiceTask(options),
        shots_(options.custom<std::size_t>(shots_option(), 0,
                                           [](const Setting& given) { return given.integer(0, 32); })),
        frames_(options.integer<std::size_t>(
            "frames", 10, {0, 4096},
            "For `model`: how many frames are sent, spread over the video. With 0 it answers blind.")),
        short_side_(read_short_side(options, 448)),
        with_sound_(options.flag("sound", false, "For `model`: sends the video's sound with its frames.")),
        reader_(options, robust_reader),
        seed_(options.seed()) {
    if (with_sound_ && frames_ == 0) options.table().at("sound").reject("needs at least one frame");
  }

  Needs needs() const override { return {.served = true, .asks = true}; }

  Evaluation open(const Dataset& dataset) override {
    Evaluation evaluation = ChoiceTask::open(dataset);
    VideoLists& videos = evaluation.videos;
    if (shots_ > 0) draw_examples(videos.test);
    std::set<std::size_t> all(videos.test.begin(), videos.test.end());
    for (const auto& [text, examples] : examples_)
      std::ranges::transform(examples, std::inserter(all, all.end()), &Asked::video);
    videos.all.assign(all.begin(), all.end());
    if (frames_ > 0) require_cut_frames(videos.all);
    return evaluation;
  }

  void plan(Graph& graph) override {
    if (frames_ > 0) graph.need_videos();
    graph.ask([this, &graph] { return requests(graph); });
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const std::vector<Asked> asked = questions(graph);
    const std::vector<Request> sent = requests(graph);
    const std::vector<Reply> replies = graph.replies_to(sent);
    Usage usage;
    usage.add(sent, replies);
    usage.require_replies(graph);
    std::size_t listed_questions = 0;
    for (const std::size_t video : graph.listed().test)
      listed_questions += truth().videos[video].questions.size();
    usage.require_items(graph, listed_questions - asked.size() + usage.failed(), listed_questions);
    std::map<const ChoiceQuestion*, std::optional<std::size_t>> picks;
    std::set<std::string> unasked;
    std::size_t unread = 0;
    std::size_t robustly_right = 0;
    for (std::size_t i = 0; i < asked.size(); ++i) {
      const ChoiceQuestion& question = *asked[i].question;
      const std::string name = fmt::format("{}/{}", truth().videos[asked[i].video].id, question.id);
      if (replies[i].failed()) {
        unasked.insert(name);
        continue;
      }
      const std::optional<std::size_t> pick = read_answer(reader_.name(), replies[i].text, question.options);
      const bool is_read = pick && *pick < question.options.size();
      unread += is_read || replies[i].is_filtered ? 0 : 1;
      const std::optional<std::size_t> robust =
          reader_.name() == robust_reader ? pick
                                          : read_answer(robust_reader, replies[i].text, question.options);
      robustly_right += robust && question.answer == static_cast<int>(*robust) ? 1 : 0;
      if (is_read) picks[&question] = pick;
      // The benchmark's server wants an answer to every question.
      if (!is_read && !is_scored())
        picks[&question] = RandomStream(seed_, name).below(question.options.size());
    }
    Scores scores = write_choices(
        graph, cluster,
        [&](const PerceptionVideo&, const ChoiceQuestion& question) { return picks[&question]; }, unasked);
    if (is_scored() && reader_.name() != robust_reader)
      scores.metrics.insert(scores.metrics.begin() + 1,
                            rate_metric("accuracy_robust", robustly_right, asked.size() - unasked.size()));
    usage.report(graph, scores);
    scores.details["usage"]["unread"] = unread;
    return scores;
  }

 private:
  std::vector<Request> requests(const Graph& graph) const {
    std::vector<Request> all;
    for (const Asked& asked : questions(graph)) {
      Request& request = all.emplace_back(
          Request{.endpoint = &graph.endpoint(), .reader = reader_.for_options(asked.question->options)});
      for (const Asked& example : shots_ > 0 ? examples_.at(asked.question->text) : std::vector<Asked>()) {
        request.messages.push_back(message_for(graph, example));
        request.messages.push_back(
            {.text = std::string(1, letter_of(example.question->answer.value())), .is_from_model = true});
      }
      request.messages.push_back(message_for(graph, asked));
    }
    return all;
  }

  // Examples of the same question come first. All who ask it get the same, which a server can cache.
  void draw_examples(const Videos& listed) {
    if (truth().videos[listed[0]].split == Split::train)
      options_.table().at("shots").reject("examples come from the training split, so it cannot be scored");
    std::vector<Asked> training;
    for (std::size_t video = 0; video < truth().videos.size(); ++video) {
      for (const ChoiceQuestion& question : truth().videos[video].questions) {
        if (truth().videos[video].split == Split::train && question.answer)
          training.push_back({.video = video, .question = &question});
      }
    }
    if (training.size() < shots_)
      options_.table().at("shots").reject(fmt::format("the annotations have only {} of the training split",
                                                      counted(training.size(), "question")));
    // So that the order of the files changes no draw.
    std::ranges::sort(training, {}, [&](const Asked& each) {
      return std::tie(truth().videos[each.video].id, each.question->id);
    });
    for (const std::size_t video : listed) {
      for (const ChoiceQuestion& question : truth().videos[video].questions) {
        if (examples_.contains(question.text)) continue;
        std::vector<Asked> drawn = training;
        RandomStream(seed_, "examples " + question.text).shuffle(std::span(drawn));
        std::ranges::stable_partition(
            drawn, [&](const Asked& each) { return each.question->text == question.text; });
        examples_[question.text] = {drawn.begin(), drawn.begin() + static_cast<std::ptrdiff_t>(shots_)};
      }
    }
  }

  std::vector<Asked> questions(const Graph& graph) const {
    std::vector<Asked> all;
    for (const std::size_t video : graph.test_videos()) {
      for (const ChoiceQuestion& question : truth().videos[video].questions)
        all.push_back({.video = video, .question = &question});
    }
    return all;
  }

  // The prompt and the frames are lmms-eval's.
  Message message_for(const Graph& graph, const Asked& asked) const {
    Message message{.text =
                        fmt::format("{}\n{}Answer with the option's letter from the given choices directly.",
                                    asked.question->text, option_lines(asked.question->options))};
    if (frames_ == 0) return message;
    const FrameChoice frames{.rule = FrameChoice::Rule::spread,
                             .max_frames = frames_,
                             .cut_at = truth().videos[asked.video].cut_frame};
    message.video_input = video_input_of(graph, asked.video, frames, short_side_);
    message.video_input->with_sound = with_sound_;
    return message;
  }

  std::size_t shots_;
  std::size_t frames_;
  int short_side_;
  bool with_sound_;
  ChoiceReader reader_;
  std::uint64_t seed_;
  std::map<std::string, std::vector<Asked>> examples_;  // By the question's text.
};

}  // namespace

std::unique_ptr<Task> model_answerer(const Options& options) {
  return PerceptionBenchmark::make<ModelAnswerer>(options);
}

}  // namespace reelmark::tasks
