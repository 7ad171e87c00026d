#include "metrics/scorers/golden.hpp"

namespace reelmark::test {

namespace {

void expect_rows(const Scorecard& card, const std::string& breakdown, const Json& expected) {
  ASSERT_FALSE(expected.empty());
  for (const auto& [name, value] : expected.items()) {
    SCOPED_TRACE(breakdown + " " + name);
    expect_figure(row_of(card, breakdown, name)["value"], value);
  }
}

void expect_cameras(const Scorecard& card, const Json& expected) {
  expect_rows(card, "camera",
              {{"static", expected.at("static_camera")}, {"moving", expected.at("moving_camera")}});
}

// Each of a point tracker's 13 figures.
void expect_points(const Scorecard& card, const Json& videos) {
  EXPECT_EQ(card.breakdowns.at("video").size(), videos.size());
  for (const auto& [video, figures] : videos.items()) {
    const Json row = row_of(card, "video", video);
    for (const auto& [name, value] : figures.items())
      expect_figure(row.at(name == "average_jaccard" ? "value" : name), value);
  }
}

void expect_segments(const Golden& golden, const Json& expected, const Names& corrections = {}) {
  SCOPED_TRACE(golden.task + " " + to_text(expected["gt"]));
  ScoreRequest request = golden.request(to_plain_text(expected["gt"]), to_plain_text(expected["pred"]));
  request.corrections = corrections;
  const Scorecard card = score(request);
  expect_figure(metric_of(card, "map"), expected.at("average_mAP"));
  const Json& thresholds = card.breakdowns.at("threshold");
  ASSERT_EQ(thresholds.size(), expected["mAP"].size());
  const bool by_id = expected.contains("ap_per_label_id");
  const Json& classes = expected.at(by_id ? "ap_per_label_id" : "ap_per_class");
  EXPECT_EQ(card.breakdowns.at("class").size(), classes.size());
  for (std::size_t i = 0; i < thresholds.size(); ++i) {
    expect_figure(thresholds[i]["value"], expected["mAP"][i]);
    for (const auto& [name, values] : classes.items()) {
      const Json row = by_id ? row_of(card, "class", std::stoi(name), "id") : row_of(card, "class", name);
      expect_figure(row.at("at_" + to_plain_text(thresholds[i]["name"])), values[i]);
    }
    if (!by_id) continue;
    for (const char* recall : {"recall_1x", "recall_5x"})
      expect_figure(thresholds[i][recall], expected[recall][i]);
  }
}

TEST(GoldenScores, ActivityNet) {
  const Golden golden("activitynet");
  expect_segments(golden, golden.expected["main"]);
  expect_segments(golden, golden.expected["variants"]["ties"]);
}

TEST(GoldenScores, ActionsAndSounds) {
  for (const char* task : {"action-localisation", "sound-localisation"}) {
    const Golden golden(task);
    const Json& variants = golden.expected["variants"];
    expect_segments(golden, golden.expected["main"]);
    expect_segments(golden, variants["ties"]);
    expect_segments(golden, variants["label_gap_as_official"]);
    expect_segments(golden, variants["label_gap_absent_labels_dropped_first"], {"label_gap"});
    const double corrected = variants["label_gap_absent_labels_dropped_first"]["average_mAP"];
    EXPECT_TRUE(mentions(warnings_of(score(golden.request("gt_label_gap.json"))),
                         {fmt::format("'label_gap' would make map {:.6f}", corrected)}));
  }
}

TEST(GoldenScores, Ava) {
  const Golden golden("ava");
  Json cases = golden.expected["variants"];
  cases["official"] = golden.expected["main"];
  for (const auto& [evaluator, expected] : cases.items()) {
    SCOPED_TRACE(evaluator);
    ScoreRequest request = golden.request(to_plain_text(expected["gt"]), "pred.csv");
    request.evaluator = evaluator;
    if (expected.contains("exclusions"))
      request.exclude = golden.folder / to_plain_text(expected["exclusions"]);
    const Scorecard card = score(request);
    EXPECT_EQ(card.evaluator, evaluator);
    expect_figure(metric_of(card, "map"), expected["mAP"]);
    for (const auto& [id, value] : expected.at("ap_per_label_id").items())
      expect_figure(row_of(card, "class", std::stoi(id), "id")["value"], value);
  }
}

TEST(GoldenScores, Charades) {
  const Golden golden("charades");
  Json cases = golden.expected["variants"];
  cases["main"] = golden.expected["main"];
  for (const auto& [name, expected] : cases.items()) {
    SCOPED_TRACE(name);
    ScoreRequest request = golden.request(to_plain_text(expected["gt"]), to_plain_text(expected["pred"]));
    const Scorecard card = score(request);
    expect_figure(metric_of(card, "map"), expected["mAP"]);
    expect_figure(metric_of(card, "weighted_map"), expected["wAP_6_digits"], 5e-7);
    for (std::size_t label = 0; label < 157; ++label)
      expect_figure(card.breakdowns.at("class").at(label)["value"], expected["ap_per_class"].at(label));
    for (const std::string evaluator : {"slowfast", "charades_algorithms"}) {
      request.evaluator = evaluator;
      if (expected.contains(evaluator + "_mAP"))
        expect_figure(metric_of(score(request), "map"), expected[evaluator + "_mAP"]);
    }
  }
}

TEST(GoldenScores, ObjectTracking) {
  const Golden golden("object-tracking");
  const Json& expected = golden.expected["main"];
  const Scorecard card = score(golden.request());
  expect_figure(metric_of(card, "average_iou"), expected["average_iou"]);
  expect_cameras(card, expected);
  expect_rows(card, "video", expected["per_video"]);
  for (const auto& [video, tracks] : expected["per_track"].items()) {
    for (const auto& [id, value] : tracks.items())
      expect_figure(row_of(card, "track", fmt::format("{}/{}", video, id))["value"], value);
  }
}

TEST(GoldenScores, PointTracking) {
  const Golden golden("point-tracking");
  ScoreRequest request = golden.request();
  for (const Json& expected :
       {golden.expected["main"], golden.expected["variants"]["frames_before_query_excluded"]}) {
    const Scorecard card = score(request);
    expect_figure(metric_of(card, "average_jaccard"), expected["average_jaccard"]);
    expect_cameras(card, expected);
    expect_points(card, expected["per_video"]);
    EXPECT_EQ(static_cast<bool>(mentions(warnings_of(card), {"'frames_before_query'"})),
              request.corrections.empty());
    request.corrections = {"frames_before_query"};
  }
}

TEST(GoldenScores, TapVid) {
  const Golden golden("tapvid");
  for (const std::string mode : {"first", "strided"}) {
    ScoreRequest request = golden.request("gt.json", "pred_" + mode + ".json");
    request.mode = mode;
    const Scorecard card = score(request);
    const Json& mean = golden.expected[mode]["mean"];
    for (const Metric& metric : card.metrics) expect_figure(metric.value, mean.at(metric.name));
    for (const std::string pixels : {"1", "2", "4", "8", "16"}) {
      expect_figure(row_of(card, "threshold", pixels)["value"], mean.at("jaccard_" + pixels));
      expect_figure(row_of(card, "threshold", pixels)["pts_within"], mean.at("pts_within_" + pixels));
    }
    expect_points(card, golden.expected[mode]["per_video"]);
  }
}

TEST(GoldenScores, MultipleChoice) {
  const Golden golden("mc-question");
  const Json& expected = golden.expected["main"];
  const Scorecard card = score(golden.request());
  expect_figure(metric_of(card, "accuracy"), expected["top1"]);
  EXPECT_EQ(card.counts["questions"], expected["n"]);
  expect_rows(card, "area", expected["area_from_tags"]);
  expect_rows(card, "reasoning", expected["reasoning"]);
  expect_rows(card, "tag", expected["tag"]);
}

void expect_hota(const Scorecard& card, const Json& expected) {
  const std::map<std::string, std::string> keys = {{"HOTA", "value"},
                                                   {"DetA", "det_a"},
                                                   {"AssA", "ass_a"},
                                                   {"LocA", "loc_a"},
                                                   {"HOTA_by_alpha", "hota_by_threshold"},
                                                   {"TP", "true_positives"},
                                                   {"FN", "false_negatives"},
                                                   {"FP", "false_positives"}};
  expect_figure(metric_of(card, "hota"), expected["HOTA"]);
  for (const char* name : {"DetA", "AssA", "LocA"})
    expect_figure(metric_of(card, keys.at(name)), expected[name]);
  for (const auto& [video, questions] : expected["per_question"].items()) {
    for (const auto& [id, figures] : questions.items()) {
      const Json row = row_of(card, "question", fmt::format("{}/{}", video, id));
      for (const auto& [name, value] : figures.items()) {
        SCOPED_TRACE(fmt::format("{} {} {}", video, id, name));
        const Json& ours = row.at(keys.at(name));
        if (!value.is_array()) expect_figure(ours, value);
        for (std::size_t i = 0; value.is_array() && i < value.size(); ++i)
          expect_figure(ours.at(i), value[i]);
      }
    }
  }
}

TEST(GoldenScores, GroundedQuestions) {
  const Golden golden("grounded-question");
  expect_hota(score(golden.request()), golden.expected["main"]);
  ScoreRequest sparse = golden.request("gt.json", "pred_sparse.json");
  sparse.corrections = {"gaps"};
  expect_hota(score(sparse), golden.expected["variants"]["sparse_NOT_OFFICIAL"]);
}

}  // namespace

}  // namespace reelmark::test
