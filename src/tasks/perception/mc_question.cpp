#include "core/random.hpp"
#include "tasks/perception/perception_task.hpp"
#include "tasks/questions/asking.hpp"

namespace reelmark::tasks {
namespace {

bool has_mc_question_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.questions,
                             [](const ChoiceQuestion& question) { return question.answer.has_value(); });
}

struct VideoQuestion {
  std::size_t video = 0;
  const ChoiceQuestion* question = nullptr;
};

// One value of the key `answerer`.
class ChoiceTask : public PerceptionBenchmark {
 protected:
  // The place of the option that is picked, if any is.
  using Choose = std::function<std::optional<std::size_t>(const PerceptionVideo&, const ChoiceQuestion&)>;

  explicit ChoiceTask(const Options& options)
      : PerceptionBenchmark({.scorer = "mc-question",
                             .metric = "accuracy",
                             .items = "multiple-choice questions",
                             .asks = [](const PerceptionVideo& video) { return !video.questions.empty(); },
                             .has_answers = has_mc_question_answers},
                            options) {}

  // Some videos end by showing the answer, so a model may see them only if their cut frames are known.
  void require_cut_frames(const Videos& shown) const {
    for (const std::size_t video : shown) {
      const Split split = truth().videos[video].split;
      if (!annotations().lack_cut_frames.contains(split)) continue;
      options_.table().reject(fmt::format(
          "the split '{}' has no cut frames, so some of its videos would show their answers; put "
          "cut_frame_mapping_{}.json among the annotations, or set the dataset's cut_frames to it, or to "
          "false if no video is to be cut",
          name_of(split), split == Split::train ? "train" : "valid"));
    }
  }

  std::vector<VideoQuestion> questions_of(const Videos& videos) const {
    std::vector<VideoQuestion> all;
    for (const std::size_t video : videos) {
      for (const ChoiceQuestion& question : truth().videos[video].questions)
        all.push_back({video, &question});
    }
    return all;
  }

  std::vector<VideoQuestion> answered_training_questions() const {
    std::vector<VideoQuestion> all = questions_of(indices_below(truth().videos.size()));
    std::erase_if(all, [&](const VideoQuestion& each) {
      return truth().videos[each.video].split != Split::train || !each.question->answer;
    });
    return all;
  }

  Scores write_choices(const Graph& graph, const Cluster& cluster, const Choose& choose,
                       const std::set<std::string>& unasked = {}) const {
    const auto write = [&](std::ostream& file, std::size_t video) {
      Json answers = Json::array();
      for (const ChoiceQuestion& question : truth().videos[video].questions) {
        if (const std::optional<std::size_t> option = choose(truth().videos[video], question))
          answers.push_back(
              {{"id", question.id}, {"answer_id", *option}, {"answer", question.options[*option]}});
      }
      file << to_text(Json{{"mc_question", answers}});
    };
    return write_and_score(graph, cluster, write, unasked);
  }
};

// The two answerers give the key `shots` different meanings and defaults.
OptionInfo shots_option() {
  return {.key = "shots",
          .help =
              "For `frequency`, how many training answers to the same question are counted. For `model`, how "
              "many worked examples come before each question, at most 32.",
          .values = "A whole number from 0, or `all` for `frequency`",
          .fallback_text = "`all`, or 0 for `model`",
          .range = Range{0, 32}};
}

Json parse_shots(const Setting& shots) {
  if (shots.value == "all") return shots.value;
  if (!shots.value.is_number_integer() || shots.value < 0)
    shots.reject(
        fmt::format("expected a whole number from 0, or \"all\", and found {}", to_text(shots.to_json())));
  return shots.integer(0);
}

// Picks the option that was most often right for the same question in the training split.
class FrequencyAnswerer final : public ChoiceTask {
 public:
  explicit FrequencyAnswerer(const Options& options) : ChoiceTask(options) {
    if (const Json shots = options.custom(shots_option(), Json("all"), parse_shots); shots != "all")
      shots_ = shots.get<std::size_t>();
    seed_ = options.seed();
  }

  Needs needs() const override { return {.baseline = "frequency"}; }

  void plan(Graph& graph) override {
    if (shots_ == 0) return;
    const Videos& listed = graph.listed().test;
    if (truth().videos[listed[0]].split == Split::train)
      options_.table().reject(
          "the frequency baseline learns from the training split, so it cannot be scored on it");
    for (const auto& [video, question] : answered_training_questions())
      right_answers_[question->text].push_back(question->options[*question->answer]);
    if (right_answers_.empty())
      options_.table().reject(
          "the frequency baseline needs the training split's questions among the annotations, or shots = 0");
    // So that the order of the files changes no draw.
    for (auto& [question, answers] : right_answers_) std::ranges::sort(answers);
    for (const auto& [video, question] : questions_of(listed)) {
      if (!right_answers_.contains(question->text))
        options_.table().reject(fmt::format("question {} of {} is not in the training split: {}",
                                            question->id, truth().videos[video].id, to_text(question->text)));
    }
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    return write_choices(graph, cluster, std::bind_front(&FrequencyAnswerer::answer, this));
  }

 private:
  std::size_t answer(const PerceptionVideo& video, const ChoiceQuestion& question) const {
    RandomStream random(seed_, "frequency " + video.id, question.id);
    std::vector<std::string_view> seen;
    if (shots_ != 0)
      seen.assign(right_answers_.at(question.text).begin(), right_answers_.at(question.text).end());
    if (shots_ && *shots_ < seen.size()) {
      random.shuffle(std::span(seen));
      seen.resize(*shots_);
    }
    std::vector<std::ptrdiff_t> votes;
    for (const std::string& option : question.options) votes.push_back(std::ranges::count(seen, option));
    std::vector<std::size_t> tied;
    for (std::size_t option = 0; option < votes.size(); ++option) {
      if (votes[option] == std::ranges::max(votes)) tied.push_back(option);
    }
    return tied[random.below(tied.size())];
  }

  std::optional<std::size_t> shots_;  // Empty for all.
  std::uint64_t seed_ = 0;
  std::unordered_map<std::string, Names> right_answers_;  // By the question's text.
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
      std::ranges::transform(examples, std::inserter(all, all.end()), &VideoQuestion::video);
    videos.all.assign(all.begin(), all.end());
    if (frames_ > 0) require_cut_frames(videos.all);
    return evaluation;
  }

  void plan(Graph& graph) override {
    if (frames_ > 0) graph.need_videos();
    graph.ask([this, &graph] { return requests(graph); });
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const std::vector<VideoQuestion> asked = questions_of(graph.test_videos());
    const std::vector<Request> sent = requests(graph);
    const std::vector<Reply> replies = graph.replies_to(sent);
    Usage usage;
    usage.add(sent, replies);
    usage.require_replies(graph);
    const std::size_t listed_questions = questions_of(graph.listed().test).size();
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
    for (const VideoQuestion& asked : questions_of(graph.test_videos())) {
      Request& request = all.emplace_back(
          Request{.endpoint = &graph.endpoint(), .reader = reader_.for_options(asked.question->options)});
      for (const VideoQuestion& example :
           shots_ > 0 ? examples_.at(asked.question->text) : std::vector<VideoQuestion>()) {
        request.messages.push_back(message_for(graph, example));
        request.messages.push_back(
            {.text = std::string(1, letter_of(example.question->answer.value())), .is_from_model = true});
      }
      request.messages.push_back(message_for(graph, asked));
    }
    return all;
  }

  // Examples of the same question come first. Every video with that question gets the same examples, so that
  // a server can cache them.
  void draw_examples(const Videos& listed) {
    if (truth().videos[listed[0]].split == Split::train)
      options_.table().at("shots").reject("examples come from the training split, so it cannot be scored");
    std::vector<VideoQuestion> training = answered_training_questions();
    if (training.size() < shots_)
      options_.table().at("shots").reject(fmt::format("the annotations have only {} of the training split",
                                                      counted(training.size(), "question")));
    // So that the order of the files changes no draw.
    std::ranges::sort(training, {}, [&](const VideoQuestion& each) {
      return std::tie(truth().videos[each.video].id, each.question->id);
    });
    for (const VideoQuestion& asked : questions_of(listed)) {
      const std::string& text = asked.question->text;
      if (examples_.contains(text)) continue;
      std::vector<VideoQuestion> drawn = training;
      RandomStream(seed_, "examples " + text).shuffle(std::span(drawn));
      std::ranges::stable_partition(drawn,
                                    [&](const VideoQuestion& each) { return each.question->text == text; });
      examples_[text] = {drawn.begin(), drawn.begin() + static_cast<std::ptrdiff_t>(shots_)};
    }
  }

  // The prompt and the frames are lmms-eval's.
  Message message_for(const Graph& graph, const VideoQuestion& asked) const {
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
  std::map<std::string, std::vector<VideoQuestion>> examples_;  // By the question's text.
};

std::unique_ptr<Task> make_answerer(const Options& options) {
  const std::string answerer = options.choice("answerer", "frequency", {"frequency", "model"},
                                              "`frequency` picks the option that was most often right in "
                                              "training, and `model` asks each served model.");
  // The model's keys include the baseline's.
  if (answerer == "model" || options.is_describing())
    return PerceptionBenchmark::make<ModelAnswerer>(options);
  return PerceptionBenchmark::make<FrequencyAnswerer>(options);
}

}  // namespace

TaskKind mc_question_task() {
  return {.name = "mc_question",
          .summary = "Answers the multiple-choice questions, and reports the accuracy.",
          .make = make_answerer,
          .formats = {"perception_test"}};
}

}  // namespace reelmark::tasks
