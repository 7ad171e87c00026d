#include "data/question_set.hpp"
#include "metrics/scorers/answers.hpp"
#include "metrics/scorers/golden.hpp"
#include "reelmark/core/error.hpp"
#include "video/frame_choice.hpp"

namespace reelmark::test {

namespace {

Json letter_in(const std::string& reader, const std::string& reply, const Names& options) {
  const std::optional<std::size_t> pick = read_answer(reader, reply, options);
  return pick ? Json(std::string(1, letter_of(*pick))) : Json();
}

TEST(GoldenScores, BenchCheck) {
  const Golden golden("benchcheck");
  const Json& expected = golden.expected["main"];
  ScoreRequest request = golden.request("items.jsonl", "synth__video1fps.jsonl");
  request.blind = golden.folder / "synth__blind.jsonl";
  request.intervals = true;
  const Scorecard card = score(request);
  for (const Metric& metric : card.metrics) {
    if (metric.name == "video_robust") continue;
    expect_figure(100 * metric.value, expected.at(metric.name));
    EXPECT_LT(metric.low, metric.value);
  }
  for (const std::string& group : capability_groups())
    EXPECT_EQ(row_of(card, "group", group)["count"], expected[group + "_n"]);
  for (const auto& [ours, theirs] : {std::pair("scored", "n"),
                                     {"listed", "n_total"},
                                     {"blind_scored", "n_blind"},
                                     {"empty_replies", "unanswered"},
                                     {"halved", "fallback_items"}})
    EXPECT_EQ(card.counts.at(ours), expected[theirs]) << ours;
  expect_figure(card.counts["frames"].get<double>() / 30, expected["mean_frames"]);

  std::swap(request.blind, request.predictions);
  EXPECT_TRUE(mentions(message_of<InputError>([&] { score(request); }),
                       {"synth__blind.jsonl:1", "goes with --blind"}));
}

TEST(GoldenScores, ANegativeGainHasANegativeInterval) {
  const Scratch here;
  std::string items;
  std::string wrong;
  std::string blind;
  for (int i = 0; i < 40; ++i) {
    items += fmt::format(R"({{"item_id": {}, "question": "?", "options": ["yes", "no"], "answer_idx": 0}}{})",
                         i, '\n');
    wrong += fmt::format(R"({{"item_id": {}, "pred": "B"}}{})", i, '\n');
    for (const char* reply : {i % 2 == 0 ? "A" : "B", "A"})
      blind += fmt::format(R"({{"item_id": {}, "pred": "{}"}}{})", i, reply, '\n');
  }
  ScoreRequest request{.task = "benchcheck",
                       .truth = {here.write("items", items)},
                       .predictions = here.write("run", wrong),
                       .blind = here.write("blind", blind)};
  const Metric gain = score(request).metrics[3];
  EXPECT_EQ(gain.value, -0.5);
  EXPECT_NEAR(gain.low, -0.5 - 1.96 * 0.5 / std::sqrt(40), 0.03);
  request.corrections = {"repeats"};
  EXPECT_EQ(score(request).metrics[3].value, -0.75);
}

TEST(Questions, FaultyRowsOfARunAreReported) {
  const Scratch here;
  const auto item = [](int id) {
    return fmt::format(
        R"({{"item_id": {}, "question": "?", "options": ["x", "y"], "answer_idx": 0, "capability_group": "Temporal"}}{})",
        id, '\n');
  };
  const ScoreRequest request{
      .task = "benchcheck",
      .truth = {here.write("items", item(1) + item(2))},
      .predictions = here.write("run", R"({"item_id": 1, "pred": "A", "frames": null})"
                                       "\n"
                                       R"({"item_id": 2, "pred": "", "error": "Timeout"})"),
      .blind = here.write("blind", R"({"item_id": 1, "pred": "I cannot see it."})"
                                   "\n"
                                   R"({"item_id": 1, "pred": null})")};
  const Scorecard card = score(request);
  EXPECT_EQ(metric_of(card, "temporal"), 1);
  EXPECT_TRUE(mentions(warnings_of(card), {"1 item whose request failed", "1 blind answer in which",
                                           "1 blind request that failed"}));
  here.write("run", R"({"item_id": 1, "pred": "A", "model": "a"})"
                    "\n"
                    R"({"item_id": 1, "pred": "B", "model": "b"})");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { score(request); }), {"run:2", "holds one model"}));
}

TEST(Questions, PermutationsAndFramesAreTheReferences) {
  const Json expected = Golden("benchcheck").expected;
  for (const auto& [id, orders] : expected["permutations"].items())
    EXPECT_EQ(Json(blind_permutations(id, orders[0].size())), orders) << id;
  for (const Json& each : expected["frame_indices"]) {
    const FrameChoice choice{.max_frames = each["cap"],
                             .seconds = each["duration_s"].is_null() ? 0 : each["duration_s"].get<double>()};
    EXPECT_EQ(
        Json(choice.frames({each["stored_frames"].get<std::size_t>(), each["stored_fps"].get<double>()})),
        each["indices"]);
  }
}

TEST(Questions, EachReaderDoesAsItsToolkit) {
  const Json expected = Golden("answer_extraction").expected;
  for (const auto& [reader, key] : {std::pair("benchcheck", "benchcheck"),
                                    {"lmms_eval", "lmms_eval_shared"},
                                    {"lmms_eval_perception", "lmms_eval_perceptiontest"},
                                    {"vlmevalkit", "vlmevalkit_can_infer"},
                                    {"video_mme", "vlmevalkit_videomme"}}) {
    for (const Json& each : expected["cases"])
      EXPECT_EQ(letter_in(reader, each["reply"], expected["options"]), each.at(key))
          << reader << each["reply"];
  }
}

TEST(Questions, TheReasoningReaderReadsAsAPersonWould) {
  const Names options = {"red cup", "blue box", "green ball", "nothing"};
  const std::vector<std::pair<Json, Names>> cases = {
      {"A",
       {"A", " a.", "The answer is A because it moves.", "The answer is a red cup", "A. red cup",
        "Option A is correct."}},
      {"B",
       {"The most likely option is B.", "My choice is B", "Based on the frames, option B is correct.",
        "The answer is B and I am sure", "I would choose B.", "`B`", R"({"answer": "B"})",
        "[THINK]A[/THINK]B", "The correct answer is (B).", "<answer>B</answer>", "A man lifts the blue box.",
        "The answer is a blue box", "Option A is wrong. The answer is B.",
        "The answer is B. Note that option A is a distractor.", R"(So $\boxed{\text{B}}$)"}},
      {"C",
       {"<think>A or B?</think>C", "The answer is A? No.</think>\n\n**C**", "Based on the frames, C",
        "答案是C", "It rolls.\nC"}},
      {Json(),
       {"", "<think>The answer is B", "B or C", "B, C", "I cannot tell.", "Cannot determine the answer", "E",
        "2"}}};
  for (const auto& [letter, replies] : cases) {
    for (const std::string& reply : replies)
      EXPECT_EQ(letter_in("reasoning", reply, options), letter) << reply;
  }
}

TEST(Questions, RepliesOfReasoningModelsAreRead) {
  const fs::path folder = fixture("cases/replies-of-reasoning-models");
  ScoreRequest request{
      .task = "benchcheck", .truth = {folder / "items.jsonl"}, .predictions = folder / "replies.jsonl"};
  EXPECT_DOUBLE_EQ(metric_of(score(request), "video"), 1.0 / 7) << "the benchmark's own reader is as it was";
  EXPECT_EQ(metric_of(score(request), "video_robust"), 1);
  request.evaluator = "reasoning";
  EXPECT_EQ(metric_of(score(request), "video"), 1);
  EXPECT_EQ(score(request).counts["unread_replies"], 0);

  const Names options = {"red cup", "blue box", "$5", "nothing"};
  for (const char* reply :
       {"(B).", R"(Final answer: \[ \mathbf{B} \])", R"(\boxed{\textbf{(B)}})", "The answer is __B__.",
        "<b>B</b><|im_end|>", R"(Answer: B. It is lifted $\boxed{7}$ times.)",
        "<seed:think>The answer is A</seed:think>B", "<thought>The answer is A</thought>B",
        "The answer is A.◁/think▷B",
        ("<|channel|>analysis<|message|>The answer is "
         "A<|end|><|start|>assistant<|channel|>final<|message|>B<|return|>"),
        "<|begin_of_thought|>The answer is A<|end_of_thought|><|begin_of_solution|>B<|end_of_solution|>"})
    EXPECT_EQ(letter_in("reasoning", reply, options), "B") << reply;
  EXPECT_EQ(letter_in("reasoning", "$5", options), "C");
  for (const char* reply : {"◁think▷The answer is A", "<|channel>thought\nThe answer is A", R"(\boxed{E})"})
    EXPECT_EQ(letter_in("reasoning", reply, options), Json()) << reply;
}

TEST(Questions, ALongOrBrokenReplyIsRead) {
  for (const std::string& reader : answer_readers())
    EXPECT_EQ(
        letter_in(reader, "answer" + std::string(1'000'000, ' ') + "\xff the answer is B", {"one", "two"}),
        "B")
        << reader;
}

class Items : public ::testing::Test {
 protected:
  std::vector<Item> read(const std::string& text) const {
    return read_items(std::vector{here.write("pool.jsonl", text)});
  }
  static std::string line(const std::string& fields) {
    return R"({"item_id": 7, "question": "Why?", "video": "a\\b.mp4", )" + fields + "}";
  }

  Scratch here;
};

TEST_F(Items, AreReadAsUsersWriteThem) {
  for (const char* fields :
       {R"("options": ["1", "2"], "answer_idx": 1)",
        R"("options": [1, 2], "answer_idx": 1.0, "duration_s": null)",
        R"("options": ["A. 1", "B. 2"], "answer": "B")", R"("options": ["A:1", "B: 2"], "answer": "B")",
        R"x("options": ["(A) 1", "(B) 2"], "answer": "(B) 2")x",
        R"("options": ["1", "2"], "answer_idx": "1", "answer": "B")",
        R"("options": ["1", "2"], "answer_idx": 1, "answer": "A", "attack_pct": 12.5)"}) {
    const Item item = read("\xEF\xBB\xBF" + line(fields) + " \r\n\r\n").at(0);
    EXPECT_EQ(std::tie(item.id, item.benchmark, item.options, item.answer, item.video_id),
              std::tuple("7", "pool", Names{"1", "2"}, 1U, "a/b"))
        << fields;
  }
}

TEST_F(Items, WhatIsAmbiguousOrWrongIsNamed) {
  const std::string sound = line(R"("options": ["x", "y"], "answer_idx": 0)");
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {line(R"("options": ["x", "y"], "answer_idx": 2)"),
            "pool.jsonl:1: 'answer_idx' is 2; expected 0 to 1"},
           {line(R"("options": ["x", "y"], "answer_idx": 1, "answer": "A")"), "counts from 0"},
           {line(R"("options": ["x", "y"], "answer_idx": 1, "answer": "x")"), "counts from 0"},
           {line(R"("options": ["B", "A"], "answer": "A")"), "one option's letter and another's text"},
           {line(R"("options": ["1", "2"], "answer": 1)"), "a number may be an option's text or its place"},
           {line(R"("options": "x, y", "answer_idx": 0)"), "'options' is \"x, y\"; expected a list"},
           {line(R"("options": ["x", "y"])"), "'answer' is missing"},
           {sound + '\n' + sound, "pool.jsonl:2: the item_id '7' is also at"},
           {'[' + sound + ']', "one whole JSON object on each line"},
           {"", "holds no item"}})
    EXPECT_TRUE(mentions(message_of<InputError>([&] { read(text); }), {cause}));
}

}  // namespace

}  // namespace reelmark::test
