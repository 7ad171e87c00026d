#include "core/files.hpp"
#include "tasks/questions/asking.hpp"
#include "tasks/submission.hpp"

namespace reelmark::tasks {
namespace {

struct ItemVariant {
  const Item* item = nullptr;
  Permutation order;
  bool is_blind = false;
};

class BenchCheck final : public Task {
 public:
  explicit BenchCheck(const Options& options)
      : options_(options),
        frames_{.max_frames = options.integer<std::size_t>("frames", 512, {1, 4096},
                                                           "The most frames that are sent of a video."),
                .rate = options.number("fps", 1, {0.001, 100},
                                       "How many frames a second are sent, up to that limit.")},
        short_side_(read_short_side(options, 224)),
        asks_blind_(
            options.flag("blind", true,
                         "Also asks each question without its video, which shows how much the video adds.")),
        reader_(options, "benchcheck"),
        corrections_(options.choices(
            "correct", corrections_of("benchcheck"),
            "Defects of the published scorer to correct. The scores are then no longer the official ones.")) {
  }

  Needs needs() const override { return {.served = true, .asks = true}; }

  Evaluation open(const Dataset& dataset) override {
    set_ = &dataset.annotations_as<QuestionSet>();
    return {.videos = {.test = indices_below(dataset.videos.size())},
            .primary_metric = "video",
            .counts = [this](const Graph&) { return counts_with(0); }};
  }

  void plan(Graph& graph) override {
    reader_.suit(graph.endpoint());
    options_.record("reader", reader_.name());
    graph.need_videos({}, Timing::timestamps);
    graph.ask([this, &graph] { return requests(graph); });
  }

  Scores score(const Graph& graph, const Cluster& /*cluster*/) const override {
    const std::vector<ItemVariant> asked = variants(graph);
    const std::vector<Request> sent = requests(graph);
    const std::vector<Reply> replies = graph.replies_to(sent);
    std::array<Usage, 2> usage;  // With the video, and blind.
    std::array<std::string, 2> runs;
    for (std::size_t i = 0; i < asked.size(); ++i) {
      runs.at(asked[i].is_blind ? 1 : 0) += line_of(graph, asked[i], replies[i]);
      usage.at(asked[i].is_blind ? 1 : 0).add(sent[i], replies[i]);
    }
    std::size_t lost = usage[0].failed();
    for (const Item& item : set_->items) {
      if (!graph.has_failed(item.video)) continue;
      ++lost;
      runs[0] +=
          line_of(graph, {.item = &item, .order = unpermuted(item.options.size())}, {.failure = "bad video"});
    }
    usage[0].require_replies(graph);
    usage[0].require_items(graph, lost, set_->items.size());
    if (asks_blind_) usage[1].require_replies(graph, "blind request");

    // Named by its content, so that a later run never replaces the files of an earlier row.
    const Digest content = digest_of(to_text(options_.settings())).then(runs[0]).then(runs[1]);
    const std::string stem =
        fmt::format("submissions/{}-{:.8}/{}__", graph.name(), content.hex(), graph.endpoint().name);
    Scores scores{.details = {{"submission_file", stem + "video1fps.jsonl"}}};
    ScoreRequest request{.task = "benchcheck",
                         .truth = set_->files,
                         .predictions = graph.out() / (stem + "video1fps.jsonl"),
                         .evaluator = reader_.name(),
                         .corrections = corrections_};
    write_atomically(request.predictions, runs[0]);
    if (asks_blind_) {
      scores.details["blind_file"] = stem + "blind.jsonl";
      write_atomically(request.blind = graph.out() / (stem + "blind.jsonl"), runs[1]);
    }
    Scorecard card = metrics::score(request);
    scores.counts = counts_with(card.counts["scored"]);
    scores.details["chance"] = card.breakdowns["overall"][0]["chance"];
    adopt_scorecard(std::move(card), request.task, graph, scores);
    (usage[0] += usage[1]).report(graph, scores);
    return scores;
  }

 private:
  std::vector<Request> requests(const Graph& graph) const {
    std::vector<Request> all;
    for (const auto& [item, order, is_blind] : variants(graph)) {
      FrameChoice frames = frames_;
      frames.seconds = item->seconds;
      all.push_back(item_request(
          graph.endpoint(), *item, order,
          is_blind ? std::nullopt : std::optional(video_input_of(graph, item->video, frames, short_side_)),
          reader_));
      all.back().expects_answer = !is_blind;
    }
    return all;
  }

  Json counts_with(std::size_t scored) const {
    return {{"listed", set_->items.size()}, {"failed", set_->items.size() - scored}, {"scored", scored}};
  }

  std::vector<ItemVariant> variants(const Graph& graph) const {
    std::vector<ItemVariant> all;
    for (const Item& item : set_->items) {
      if (graph.has_failed(item.video)) continue;
      all.push_back({.item = &item, .order = unpermuted(item.options.size())});
      if (!asks_blind_) continue;
      for (const Permutation& order : blind_permutations(item.id, item.options.size()))
        all.push_back({.item = &item, .order = order, .is_blind = true});
    }
    return all;
  }

  // As the reference's run files have it.
  std::string line_of(const Graph& graph, const ItemVariant& variant, const Reply& reply) const {
    const Item& item = *variant.item;
    Json row = {{"model", graph.endpoint().name},
                {"protocol", variant.is_blind ? "blind" : "video1fps"},
                {"item_id", item.id},
                {"benchmark", item.benchmark},
                {"capability_group", item.group},
                {"perm", variant.order},
                {"frames", reply.frames},
                {"short_side", short_side_},
                {"correct", nullptr},
                {"pred", nullptr}};
    if (reply.failed()) {
      row["error"] = reply.failure;
    } else {
      const std::size_t gold = std::ranges::find(variant.order, item.answer) - variant.order.begin();
      row.update({{"correct",
                   read_answer(reader_.name(), reply.text, permuted(item.options, variant.order)) == gold},
                  {"pred", reply.text},
                  {"gold", std::string(1, letter_of(gold))}});
      if (reply.is_filtered) row["filtered"] = true;
      if (reply.halvings > 0) row["halvings"] = reply.halvings;
    }
    return to_text(row) + '\n';
  }

  Options options_;
  FrameChoice frames_;
  int short_side_;
  bool asks_blind_;
  ChoiceReader reader_;
  Names corrections_;
  const QuestionSet* set_ = nullptr;
};

}  // namespace

TaskKind benchcheck_task() {
  return {
      .name = "benchcheck",
      .summary = "Asks each served model a set of multiple-choice questions, with and without the videos.",
      .make = make_task<BenchCheck>,
      .formats = {"benchcheck"}};
}

}  // namespace reelmark::tasks
