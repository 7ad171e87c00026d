#include "tasks/submission.hpp"
#include "tasks/questions/asking.hpp"
#include "metrics/scorers/scoring.hpp"
#include "core/files.hpp"

namespace reelmark {

namespace {

struct Turn {
  const Item* item = nullptr;
  Permutation order;
  bool is_blind = false;
};

class BenchCheck final : public Task {
 public:
  explicit BenchCheck(const Setting& settings)
      : reader_(settings, "benchcheck"),
        frames_{.most = static_cast<std::size_t>(settings.integer_or("frames", 512, 1, 4096)),
                .rate = settings.number_or("fps", 1, 0.001, 100)},
        short_side_(short_side_in(settings, 224)),
        asks_blind_(settings.flag_or("blind", true)) {
    if (const Setting* list = settings.find("correct")) {
      for (const Setting& item : list->items())
        corrections_.push_back(item.choice(corrections_of("benchcheck")));
    }
  }

  void open(const Dataset& dataset) override { set_ = &dataset.annotations_as<QuestionSet>(); }
  Needs needs() const override {
    Needs needs = served_needs();
    needs.timing = Timing::timestamps;
    return needs;
  }
  void consult(std::span<const Endpoint* const> models) override { reader_.suit(*models[0]); }
  std::string primary_metric() const override { return "video"; }

  Json settings() const override {
    return {{"frames", frames_.most}, {"fps", frames_.rate},      {"short_side", short_side_},
            {"blind", asks_blind_},   {"reader", reader_.name()}, {"correct", corrections_}};
  }

  std::vector<std::size_t> videos(const Dataset& dataset) const override { return every_video(dataset); }

  Json counts(const TaskData& /*data*/) const override { return counts_with(0); }

  std::vector<Request> requests(const TaskData& data) const override {
    std::vector<Request> all;
    for (const auto& [item, order, is_blind] : turns(data)) {
      FrameChoice frames = frames_;
      frames.seconds = item->seconds;
      all.push_back(item_request(
          *data.endpoint, *item, order,
          is_blind ? std::nullopt : std::optional(video_input_of(data, item->video, frames, short_side_)),
          reader_));
      all.back().expects_answer = !is_blind;
    }
    return all;
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    if (!cluster.world.is_root()) return {};
    const std::vector<Turn> asked = turns(data);
    const std::vector<Request> sent = requests(data);
    const std::vector<Reply> replies = data.questioner->replies_to(sent);
    std::array<Usage, 2> usage;  // With the video, and blind.
    std::array<std::string, 2> runs;
    for (std::size_t i = 0; i < asked.size(); ++i) {
      runs.at(asked[i].is_blind ? 1 : 0) += line_of(data, asked[i], replies[i]);
      usage.at(asked[i].is_blind ? 1 : 0).add(sent[i], replies[i]);
    }
    std::size_t lost = usage[0].failed();
    for (const Item& item : set_->items) {
      if (!data.failed(item.video)) continue;
      ++lost;
      runs[0] +=
          line_of(data, {.item = &item, .order = unpermuted(item.options.size())}, {.failure = "bad video"});
    }
    usage[0].require_replies(data);
    usage[0].require_items(data, lost, set_->items.size());
    if (asks_blind_) usage[1].require_replies(data, "blind request");

    // Named by its content, so that a later run never replaces the files of an earlier row.
    const Digest content = digest_of(to_text(settings())).then(runs[0]).then(runs[1]);
    const std::string stem =
        fmt::format("submissions/{}-{:.8}/{}__", data.name, content.hex(), data.endpoint->name);
    Scores scores{.details = {{"submission_file", stem + "video1fps.jsonl"}}};
    ScoreRequest request{.task = "benchcheck",
                         .truth = set_->files,
                         .predictions = data.out / (stem + "video1fps.jsonl"),
                         .evaluator = reader_.name(),
                         .corrections = corrections_};
    write_atomically(request.predictions, runs[0]);
    if (asks_blind_) {
      scores.details["blind_file"] = stem + "blind.jsonl";
      write_atomically(request.blind = data.out / (stem + "blind.jsonl"), runs[1]);
    }
    Scorecard card = score(request);
    scores.details.update({{"counts", counts_with(card.counts["scored"])},
                           {"chance", card.breakdowns["overall"][0]["chance"]}});
    adopt_scorecard(std::move(card), request.task, data, scores);
    (usage[0] += usage[1]).report(data, scores);
    return scores;
  }

 private:
  Json counts_with(std::size_t scored) const {
    return {{"listed", set_->items.size()}, {"failed", set_->items.size() - scored}, {"scored", scored}};
  }

  std::vector<Turn> turns(const TaskData& data) const {
    std::vector<Turn> all;
    for (const Item& item : set_->items) {
      if (data.failed(item.video)) continue;
      all.push_back({.item = &item, .order = unpermuted(item.options.size())});
      if (!asks_blind_) continue;
      for (const Permutation& order : blind_permutations(item.id, item.options.size()))
        all.push_back({.item = &item, .order = order, .is_blind = true});
    }
    return all;
  }

  // As the reference's run files have it.
  std::string line_of(const TaskData& data, const Turn& turn, const Reply& reply) const {
    const Item& item = *turn.item;
    Json row = {{"model", data.endpoint->name},
                {"protocol", turn.is_blind ? "blind" : "video1fps"},
                {"item_id", item.id},
                {"benchmark", item.benchmark},
                {"capability_group", item.group},
                {"perm", turn.order},
                {"frames", reply.frames},
                {"short_side", short_side_},
                {"correct", nullptr},
                {"pred", nullptr}};
    if (reply.failed()) {
      row["error"] = reply.failure;
    } else {
      const std::size_t gold = std::ranges::find(turn.order, item.answer) - turn.order.begin();
      row.update(
          {{"correct", read_answer(reader_.name(), reply.text, permuted(item.options, turn.order)) == gold},
           {"pred", reply.text},
           {"gold", std::string(1, letter_of(gold))}});
      if (reply.is_filtered) row["filtered"] = true;
      if (reply.halvings > 0) row["halvings"] = reply.halvings;
    }
    return to_text(row) + '\n';
  }

  ChoiceReader reader_;
  FrameChoice frames_;
  int short_side_;
  bool asks_blind_;
  Names corrections_;
  const QuestionSet* set_ = nullptr;
};

}  // namespace

TaskKind benchcheck_task() {
  return {.name = "benchcheck",
          .keys = {"reader", "frames", "fps", "short_side", "blind", "correct"},
          .make = [](const Setting& settings, std::uint64_t) -> std::unique_ptr<Task> {
            return std::make_unique<BenchCheck>(settings);
          },
          .lists = {"correct"},
          .formats = {"benchcheck"}};
}

}  // namespace reelmark
