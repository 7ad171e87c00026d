#include "metrics/scorers/golden.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {

namespace {

class Mistakes : public ::testing::Test {
 protected:
  // The golden request, with its predictions changed.
  ScoreRequest edited(const std::string& task, const std::function<void(Json&)>& edit,
                      const std::string& file = "pred.json") const {
    ScoreRequest request = Golden(task).request("gt.json", file);
    Json predictions = read_json_object(request.predictions);
    edit(predictions);
    request.predictions = here.write("pred.json", to_text(predictions));
    return request;
  }

  // Multiplies every number under `key`.
  ScoreRequest scaled(const std::string& task, const std::string& key, double factor,
                      const std::string& file = "pred.json") const {
    const std::function<void(Json&, bool)> scale = [&](Json& value, bool inside) {
      if (value.is_number() && inside) value = value.get<double>() * factor;
      if (!value.is_structured()) return;
      for (const auto& [name, part] : value.items()) scale(part, inside || name == key);
    };
    return edited(task, [&](Json& all) { scale(all, false); }, file);
  }

  static std::string refusal(const ScoreRequest& request) {
    return message_of<InputError>([&] { score(request); });
  }

  Scratch here;
};

TEST_F(Mistakes, WhatTheEvaluatorsRaiseOnIsNamed) {
  EXPECT_TRUE(mentions(refusal(Golden("activitynet").request("gt.json", "pred_unknown_label.json")),
                       {"pred_unknown_label.json", "results.", "label", "is not a class"}));
  EXPECT_TRUE(mentions(refusal(Golden("grounded-question").request("gt.json", "pred_sparse.json")),
                       {"video_600", "frame_ids", "lacks frame", "'gaps'"}));
  const auto answer = [&](const char* key, const Json& value) {
    return refusal(
        edited("mc-question", [&](Json& all) { all["video_400"]["mc_question"][0][key] = value; }));
  };
  EXPECT_TRUE(mentions(answer("answer_id", 3), {"video_400", "answer_id", "expected 0 to 2"}));
  EXPECT_TRUE(mentions(answer("answer", "other"), {"video_400", "answer", "is 'other', but option 1"}));
  EXPECT_TRUE(mentions(answer("id", 99), {"video_400", "id", "question 99"}));
  EXPECT_TRUE(mentions(refusal(edited("object-tracking", [](Json& all) { all["video_9"] = Json::array(); })),
                       {"video_9", "the truth has no video with this id"}));
  const auto shorten = [](Json& all) {
    for (const char* key : {"frame_ids", "bounding_boxes"})
      all["video_100"][0][key] = Json::array({all["video_100"][0][key][0]});
  };
  EXPECT_TRUE(
      mentions(refusal(edited("object-tracking", shorten)), {"video_100", "frame_ids", "lacks frame"}));
}

TEST_F(Mistakes, OmissionsAreCountedAndWarnedOf) {
  const Scorecard unanswered =
      score(edited("mc-question", [](Json& all) { all["video_400"]["mc_question"].erase(0); }));
  EXPECT_EQ(unanswered.counts["omitted_questions"], 1);
  EXPECT_TRUE(mentions(warnings_of(unanswered), {"id 0 of video_400.mc_question", "counts as wrong"}));

  const Scorecard trackless =
      score(edited("point-tracking", [](Json& all) { all["video_200"]["point_tracking"].clear(); }));
  EXPECT_GT(trackless.counts["omitted_tracks"], 0);
  EXPECT_TRUE(mentions(warnings_of(trackless), {"video_200.point_tracking", "without predictions"}));

  const Json figures = Golden("point-tracking").expected["main"];
  const double others = 7 * figures["average_jaccard"].get<double>() -
                        figures["per_video"]["video_200"]["average_jaccard"].get<double>();
  ScoreRequest partial = edited("point-tracking", [](Json& all) { all.erase("video_200"); });
  EXPECT_NEAR(score(partial).metrics[0].value, others / 6, 1e-9);
  EXPECT_TRUE(mentions(warnings_of(score(partial)),
                       {"1 video without predictions, namely video_200", "'omissions'"}));
  partial.corrections = {"omissions"};
  EXPECT_NEAR(score(partial).metrics[0].value, others / 7, 1e-9);
}

TEST_F(Mistakes, WrongUnitsArePointedOut) {
  const auto advice = [&](const char* task, const char* key, double factor, const char* file = "pred.json") {
    EXPECT_FALSE(mentions(warnings_of(score(scaled(task, key, 1, file))), {"look like"})) << task;
    return warnings_of(score(scaled(task, key, factor, file)));
  };
  EXPECT_TRUE(mentions(advice("object-tracking", "bounding_boxes", 640), {"look like pixels"}));
  EXPECT_TRUE(mentions(advice("grounded-question", "bounding_boxes", 640), {"look like pixels"}));
  EXPECT_TRUE(mentions(advice("point-tracking", "points", 640), {"look like pixels"}));
  EXPECT_TRUE(mentions(advice("tapvid", "tracks", 1 / 256.0, "pred_first.json"), {"look like shares"}));
  EXPECT_TRUE(mentions(advice("action-localisation", "timestamps", 1e6), {"look like microseconds"}));
  EXPECT_TRUE(mentions(advice("activitynet", "segment", 30), {"look like frame numbers"}));
  const auto swap = [](Json& all) {
    for (Json& video : all) {
      for (Json& track : video["point_tracking"]) std::swap(track["points"][0], track["points"][1]);
    }
  };
  EXPECT_TRUE(mentions(warnings_of(score(edited("point-tracking", swap))), {"x and y swapped"}));
  EXPECT_TRUE(
      mentions(refusal(Golden("tapvid").request("gt.json", "pred_strided.json")), {"try --mode strided"}));
}

TEST_F(Mistakes, TheWrongFileIsToldFromTheRightOne) {
  EXPECT_TRUE(mentions(refusal(Golden("activitynet").request("gt.json", "gt.json")), {"holds annotations"}));
  EXPECT_TRUE(
      mentions(refusal(Golden("sound-localisation").request("gt.json", "../action_localisation/pred.json")),
               {"has no 'sound_localisation'"}));
  EXPECT_TRUE(mentions(warnings_of(score(Golden("ava").request("pred.csv", "gt.csv"))), {"swapped"}));
  ScoreRequest hidden = Golden("activitynet").request();
  hidden.split = "test";
  EXPECT_TRUE(mentions(refusal(hidden), {"no segments in the split 'test'", "--split val"}));
}

TEST_F(Mistakes, AxesScalesAndFlagsArePointedOut) {
  const std::function<void(Json&)> swap = [&](Json& value) {
    if (value.is_array() && value.size() == 4 && value[0].is_number_float())
      value = {value[1], value[0], value[3], value[2]};
    if (value.is_structured()) std::ranges::for_each(value, swap);
  };
  EXPECT_TRUE(mentions(warnings_of(score(edited("grounded-question", swap))), {"x and y swapped"}));
  EXPECT_FALSE(mentions(warnings_of(score(Golden("grounded-question").request())), {"swapped"}));
  EXPECT_FALSE(mentions(warnings_of(score(Golden("ava").request("gt.csv", "pred.csv"))), {"swapped"}));
  EXPECT_TRUE(
      mentions(warnings_of(score(scaled("tapvid", "tracks", 1.5, "pred_first.json"))), {"a larger frame's"}));
  const auto invert = [](Json& all) {
    for (Json& video : all) {
      for (Json& track : video["occluded"])
        std::ranges::for_each(track, [](Json& flag) { flag = flag == false || flag == 0; });
    }
  };
  EXPECT_TRUE(
      mentions(warnings_of(score(edited("tapvid", invert, "pred_first.json"))), {"look like visibility"}));
}

TEST_F(Mistakes, TablesThatWouldMisleadAreNamed) {
  const std::string box = "v,0902,0.1,0.5,0.3,0.9,1,";
  std::string backwards = "id";
  for (int label = 156; label >= 0; --label) backwards += fmt::format(",c{:03}", label);
  const std::vector<Names> cases = {
      {"classification", "id,label\na,0\nb,1", "id,label,0,1\na,0,0,1",
       "both a label and a column for each class"},
      {"classification", "id,label\na,0\nb,1", "id,label,y_pred\na,0,1", "both 'label' and 'y_pred'"},
      {"classification", "id,label\na,0\nb,1", "Unnamed: 0,id,0,1,duration\n0,a,0,1,9",
       "1 column for no class of the truth, namely 'duration'"},
      {"repetition-count", "id,count\na,3", "id,count,predicted\na,3,50", "both 'count' and 'predicted'"},
      {"ava", box + "0", "v,0902,0.5,0.1,0.9,0.3,1,0.9", "x and y swapped"},
      {"ava", box + "0", "video,t,y1,x1,y2,x2,action,score\n" + box + "1", "in this order"},
      {"ava", box + "0", box, "pred:1: the score of this box of v is empty"},
      {"ava", "v,0902,10,50,30,90,1,0", box + "1", "the truth's coordinates reach 90"},
      {"charades", read_bytes(fixture("golden/charades/gt.csv")), backwards, "expected the classes in order"},
      {"activitynet", read_bytes(fixture("golden/activitynet/gt.json")),
       R"({"results": {"abc": [{"score": NaN}]}})", "results.abc.score"}};
  for (const Names& each : cases) {
    const ScoreRequest request{.task = each[0],
                               .truth = {here.write("gt", each[1])},
                               .predictions = here.write("pred", each[2]),
                               .label_map = each[0] == "ava" ? "all" : ""};
    std::string warnings;
    const std::string error = message_of<InputError>([&] { warnings = warnings_of(score(request)); });
    EXPECT_TRUE(mentions(error + warnings, {each[3]}));
  }
  ScoreRequest twice = Golden("ava").request("gt.csv", "pred.csv");
  twice.truth.push_back(twice.truth[0]);
  EXPECT_TRUE(mentions(refusal(twice), {"gt.csv:1", "is also in"}));
}

// A true box, which 50 false rows of another class crowd out.
TEST_F(Mistakes, AvasCapOnRowsWarnsAndCanBeLifted) {
  std::string rows = "v,0902,0.1,0.1,0.5,0.5,1,0.1\n";
  for (int i = 0; i < 50; ++i) rows += "v,0902,0.6,0.6,0.9,0.9,2,0.9\n";
  ScoreRequest request{
      .task = "ava",
      .truth = {here.write("gt.csv", "v,0902,0.1,0.1,0.5,0.5,1,0\nv,0902,0.1,0.1,0.5,0.5,2,0\n")},
      .predictions = here.write("pred.csv", rows),
      .label_map = "all"};
  EXPECT_EQ(score(request).metrics[0].value, 0);
  EXPECT_TRUE(mentions(warnings_of(score(request)), {"'row_cap' would make map 0.500000"}));
  request.corrections = {"row_cap"};
  EXPECT_EQ(score(request).metrics[0].value, 0.5);
}

TEST(ScoredSplit, IsSaidToBeIgnoredWhereTheTruthHasNone) {
  const Scratch here;
  for (const auto& [task, column] : {std::pair("classification", "label"), {"repetition-count", "count"}}) {
    const fs::path plain = here.write("plain.csv", fmt::format("id,{}\na,3\n", column));
    ScoreRequest request{.task = task, .truth = {plain}, .predictions = plain};
    EXPECT_EQ(score(request).warnings, Names());
    request.split = "test";
    EXPECT_TRUE(mentions(warnings_of(score(request)), {"--split is ignored"}));
    request.truth = {here.write("split.csv", fmt::format("id,{},split\na,3,test\nb,3,val\n", column))};
    EXPECT_EQ(score(request).warnings, Names());
  }
}

}  // namespace

}  // namespace reelmark::test
