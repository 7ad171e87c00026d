#include <boost/algorithm/string/replace.hpp>

#include "app/on_perception.hpp"

namespace reelmark::test {
namespace {

const std::string objects = "[evaluations.objects]\ntask = 'object_tracking'\n";
const std::string points = "[evaluations.points]\ntask = 'point_tracking'\n";
const std::string grounded =
    "[evaluations.grounded]\ntask = 'grounded_question'\nboxes = 'data/grounded_boxes.csv'\n";
const std::string choices = "[evaluations.choices]\ntask = 'mc_question'\n";
const std::string both_trackers = "tracker = ['static', 'features']\n";
const std::string small_cotracker =
    "tracker = 'cotracker3'\ntracker_weights = 'random'\ntracker_resolution = 64\ntracker_iterations = 1\n"
    "tracker_window = 4\ntracking_fps = 3\n";
const std::string four_tasks =
    objects + both_trackers + points + both_trackers + grounded + both_trackers + choices;

class Perception : public OnPerception {
 protected:
  // A job with no model and no videos.
  Json golden_rows(const std::string& task, const Names& files, const std::string& keys) const {
    Names paths;
    for (const std::string& file : files) paths.push_back(fixture("golden/" + task) / file);
    here.write("job.toml", fmt::format("[datasets.pt]\nformat = 'perception_test'\nannotations = {}\n"
                                       "[evaluations.e]\ntask = '{}'\n{}",
                                       to_text(paths), task, keys));
    return run()["results"];
  }

  static Json golden(const std::string& task) {
    return read_json_object(fixture("golden/" + task + "/expected.json"));
  }

  static double breakdown(const Json& row, const std::string& by, const std::string& name) {
    for (const Json& entry : row.at("breakdowns").at(by)) {
      if (entry["name"] == name) return entry["value"];
    }
    throw std::runtime_error(fmt::format("{} is not in {}", name, to_text(row["breakdowns"])));
  }

  void expect_refusal(const std::string& evaluation, const Names& parts) const {
    write_perception_job(evaluation);
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2) << evaluation;
    EXPECT_TRUE(mentions(finished.log, parts));
  }
};

TEST_F(Perception, TheStaticBaselinesAreTheNotebooks) {
  for (const std::string task : {"object_tracking", "point_tracking"}) {
    const Json row = golden_rows(task, {"gt.json"}, "tracker = 'static'")[0];
    const Json expected = golden(task)["static_baseline"];
    EXPECT_EQ(row["model"], "static");
    EXPECT_NEAR(headline(row), expected.at(to_plain_text(row["primary_metric"])), 1e-9);
    EXPECT_NEAR(breakdown(row, "camera", "static"), expected["static_camera"], 1e-9);
    EXPECT_NEAR(breakdown(row, "camera", "moving"), expected["moving_camera"], 1e-9);
  }
  EXPECT_NEAR(
      headline(golden_rows("object_tracking", {"gt.json"}, "tracker = 'static'\nevery_frame = true")[0]),
      golden("object_tracking")["static_baseline"]["average_iou"], 1e-9);
}

TEST_F(Perception, TheFrequencyBaselineIsTheNotebooks) {
  const Json rows = golden_rows("mc_question", {"gt.json", "train.json"}, "shots = ['all', 100000]");
  const Json expected = golden("mc_question")["frequency_baseline_all_shots"];
  for (const Json& row : rows) {
    EXPECT_NEAR(headline(row), expected["top1"], 1e-9);
    for (const auto& [area, value] : expected["area_from_tags"].items())
      EXPECT_NEAR(breakdown(row, "area", area), value, 1e-9);
  }
}

TEST_F(Perception, FewShotsAreDrawnWithoutReplacementAndTiesAtRandom) {
  // In training, a is right twice and b once.
  const auto video = [](const char* split, const std::vector<int>& answers) {
    Json entry = {
        {"metadata", {{"split", split}, {"frame_rate", 30}, {"num_frames", 9}, {"resolution", {4, 4}}}}};
    for (const int answer : answers)
      entry["mc_question"].push_back({{"id", entry["mc_question"].size()},
                                      {"question", "Which?"},
                                      {"options", Names{"a", "b", "c"}},
                                      {"answer_id", answer}});
    return entry;
  };
  here.write("data/annotations/mc.json",
             to_text({{"v", video("valid", std::vector(3000, 0))}, {"t", video("train", {0, 1, 0})}}));
  fs::create_directories(here / "data/videos");
  write_perception_job(choices + "shots = [0, 1, 2, 3]\nseed = [0, 1]");
  const Json rows = run()["results"];
  // Two shots are both a in one draw of three, and otherwise tie. The bound is over three standard errors.
  constexpr std::array expected = {1.0 / 3, 2.0 / 3, 1.0 / 3 + 2.0 / 3 / 2, 1.0};
  ASSERT_EQ(rows.size(), 8);
  for (const Json& row : rows) EXPECT_NEAR(headline(row), expected.at(row["settings"]["shots"]), 0.03);
  EXPECT_NE(read_text(submission_of(rows[0])), read_text(submission_of(rows[1])));
}

TEST_F(Perception, TheFeatureTrackerClearlyBeatsHoldingStill) {
  // Nothing is learned, and these are other videos than the rest of the tests have.
  PerceptionStandIn{.validation = 12, .training = 0, .test = 0}.write(here / "data");
  write_perception_job(objects + both_trackers + points + both_trackers + grounded + both_trackers);
  const Json rows = run()["results"];
  for (const auto& [still, least] : {std::pair(0, 0.75), {2, 0.4}, {4, 0.75}}) {
    EXPECT_GT(headline(rows[still + 1]), least) << rows[still]["task"];
    EXPECT_GT(headline(rows[still + 1]), headline(rows[still]) + 0.3) << rows[still]["task"];
  }
}

TEST_F(Perception, VideoBackbonesTrackToo) {
  PerceptionStandIn{.validation = 2, .training = 0, .test = 0}.write(here / "data");
  write_perception_job(objects + both_trackers + R"(models = ["cnn", "vit"]
[models.cnn]
architecture = "r2plus1d_18"
weights = "random"
config.width = 8
resize = 192
crop = 192
[models.vit]
architecture = "videomae"
weights = "random"
config = { hidden_size = 48, num_hidden_layers = 1, num_attention_heads = 2, patch_size = 4, image_size = 64 }
)");
  const Json rows = run()["results"];
  ASSERT_EQ(rows.size(), 3);
  for (const int model : {1, 2})
    EXPECT_GT(headline(rows[model]), headline(rows[0]) + 0.15) << rows[model]["model"];
}

TEST_F(Perception, TwoRanksGiveWhatOneAndScoreDo) {
  PerceptionStandIn().write(here / "data");
  write_perception_job(four_tasks + "[evaluations.cotracker]\ntask = 'point_tracking'\n" + small_cotracker);
  const Json two = run("", 2);
  EXPECT_EQ(two["work"]["stages_computed"], 4 * 3);
  ASSERT_EQ(two["results"].size(), 8);
  Names files;
  for (const Json& row : two["results"]) {
    files.push_back(read_text(submission_of(row)));
    const Finished scored = reelmark(fmt::format(
        "score {} --json --truth data/annotations/all_valid.json --predictions {}",
        boost::replace_all_copy(to_plain_text(row["task"]), "_", "-"), shell_word(submission_of(row))));
    ASSERT_EQ(scored.code, 0) << scored.log;
    const std::string metric = row["primary_metric"];
    EXPECT_EQ(Json::parse(scored.out)["metrics"][metric], row["metrics"][metric]);
  }
  fs::remove_all(here / "cache");
  fs::remove_all(here / "runs");
  const Json one = run()["results"];
  for (std::size_t i = 0; i < one.size(); ++i) {
    EXPECT_EQ(one[i]["metrics"], two["results"][i]["metrics"]);
    EXPECT_EQ(read_text(submission_of(one[i])), files[i]);
  }
}

TEST_F(Perception, TheShippedJobRunsAllSixTasksOnTwoRanks) {
  PerceptionStandIn().write(here / "data/perception_test");
  ASSERT_EQ(shell(here,
                  "for v in data/*/videos/*.mp4; do ffmpeg -v error -i $v -f lavfi -i sine=d=2 -c:v copy "
                  "${v%mp4}mov && rm $v; done")
                .code,
            0);
  const std::string brief = "{epochs = 1, width = 8, length = 32}";
  here.write("job.toml",
             fmt::format("include = '{0}'\nevaluations = {{actions = {1}, sounds = {1}}}\n{2}",
                         (source_folder() / "jobs/perception-test.toml").string(), brief, narrow_model));
  const Finished finished = shell(here, "REELMARK_DATA=data " + command("run job.toml", 2));
  ASSERT_EQ(finished.code, 0) << finished.log;
  const Json rows = results()["results"];
  EXPECT_EQ(rows.size(), 2 + 2 + 1 + 1 + 3 + 2);
  for (const Json& row : rows) EXPECT_FALSE(row.at("breakdowns").empty()) << row["evaluation"];
}

TEST_F(Perception, OnlyWhatHasChangedIsTrackedAgain) {
  PerceptionStandIn().write(here / "data");
  write_perception_job(four_tasks);
  const auto planned = [&] { return Json::parse(reelmark("check job.toml --json").out); };
  EXPECT_GT(planned()["total"]["flops"], 0);
  EXPECT_EQ(reelmark("extract job.toml --only objects").code, 0);
  keeps_rows = true;
  const Json first = run();
  EXPECT_EQ(first["work"]["videos_decoded"], 2 * 3);
  EXPECT_EQ(planned()["total"]["flops"], 0);
  EXPECT_EQ(run()["work"]["rows_reused"], 7);

  fs::remove_all(here / "runs");
  const Json again = run();
  EXPECT_EQ(again["work"]["videos_decoded"], 0);
  EXPECT_TRUE(fs::exists(submission_of(again["results"][1])));

  const std::string boxes = read_text(here / "data/grounded_boxes.csv");
  here.write("data/grounded_boxes.csv", boxes + "video_1,3,0.1,0.1,0.2,0.2\n");
  const Json changed = run();
  EXPECT_EQ(changed["work"]["videos_decoded"], 1);
  EXPECT_LT(headline(changed["results"][5]), headline(first["results"][5]));
  here.write("data/grounded_boxes.csv", boxes);
  const Json restored = run()["results"][5];
  EXPECT_EQ(read_json_object(submission_of(restored))["video_1"]["grounded_question"]["3"].size(), 1);
}

TEST_F(Perception, TheTestSplitGetsFilesWithEveryFrameAndNoScore) {
  PerceptionStandIn{.validation = 0}.write(here / "data");
  write_perception_job(four_tasks);
  const Json rows = run()["results"];
  for (const Json& row : rows) {
    EXPECT_EQ(row["status"], "ok");
    EXPECT_EQ(row["scored_split"], "test");
    EXPECT_TRUE(row["metrics"].empty());
  }
  const auto entry = [&](int row) { return read_json_object(submission_of(rows[row])).at("video_2"); };
  EXPECT_EQ(entry(1)[1]["bounding_boxes"].size(), 40 - 5);
  EXPECT_EQ(entry(3)["point_tracking"][0]["points"][1].size(), 40);
  EXPECT_EQ(entry(5)["grounded_question"]["7"][1]["frame_ids"].size(), 40);
  EXPECT_EQ(to_text(entry(6)), R"({"mc_question":[{"id":0,"answer_id":1,"answer":"two"}]})");
}

TEST_F(Perception, HiddenPointsCanBeLeftOut) {
  PerceptionStandIn{.validation = 1, .training = 0, .test = 0}.write(here / "data");
  write_perception_job(points + "min_similarity = 1\ntracking_fps = 20\nomit_hidden = [false, true]");
  const Json rows = run()["results"];
  const auto frames = [&](int row) {
    return read_json_object(submission_of(rows[row]))["video_0"]["point_tracking"][2]["frame_ids"];
  };
  EXPECT_EQ(frames(0).size(), 35);
  EXPECT_EQ(to_text(frames(1)), "[5]");
}

TEST_F(Perception, BadVideosAreNamedAndLeftOut) {
  PerceptionStandIn{.validation = 5}.write(here / "data");
  PerceptionStandIn{.frames = 20}.write(here / "short");
  fs::rename(here / "short/videos/video_0.mp4", here / "data/videos/video_0.mp4");
  here.write("data/videos/video_1.mp4", "no video");
  fs::remove(here / "data/videos/video_2.mp4");
  write_perception_job(objects + both_trackers + grounded);
  const Finished refused = reelmark("run job.toml", 2);
  EXPECT_EQ(refused.code, 1);
  EXPECT_TRUE(mentions(
      refused.log, {"video_0.mp4: has 20 frames, where the annotations say 40", "video_1.mp4", "video_2"}));
  EXPECT_EQ(results()["results"][0]["status"], "ok");
  EXPECT_EQ(results()["results"][1]["status"], "failed");

  const Json allowed = run("--set max_failed=0.7");
  EXPECT_EQ(allowed["work"]["stages_computed"], 0);
  EXPECT_EQ(allowed["failed_videos"].size(), 3);
  for (const int i : {1, 2}) {
    const Json& row = allowed["results"][i];
    EXPECT_EQ(row["status"], "partial");
    EXPECT_EQ(row["counts"]["scored"], 2);
    EXPECT_GT(headline(row), 0.7);
  }
}

TEST_F(Perception, BoxesAreReadAsSpreadsheetsSaveThem) {
  PerceptionStandIn{.validation = 1, .training = 0, .test = 0}.write(here / "data");
  here.write("data/grounded_boxes.csv",
             "\xEF\xBB\xBFVideo;Question;Score;Frame;X1;Y1;X2;Y2\r\nvideo_0;7;0,75;4.0;0,1;0,2;0,3;0,4\r\n;;;"
             ";;;;\r\n");
  write_perception_job(grounded + "tracker = 'static'");
  const Finished finished = reelmark("run job.toml");
  EXPECT_TRUE(mentions(finished.log, {"has no box for 1 question"}));
  const Json row = results()["results"][0];
  EXPECT_EQ(row["counts"]["questions_without_boxes"], 1);
  const Json answers = read_json_object(submission_of(row))["video_0"]["grounded_question"];
  EXPECT_EQ(answers["3"], Json::array());
  EXPECT_EQ(answers["7"][0]["score"], 0.75);
  EXPECT_EQ(to_text(answers["7"][0]["bounding_boxes"][0]), "[0.1,0.2,0.3,0.4]");
}

TEST_F(Perception, BadBoxesAreRefusedWithTheirLine) {
  PerceptionStandIn{.validation = 1, .training = 1, .test = 0}.write(here / "data");
  const std::vector<std::pair<std::string, Names>> cases = {
      {"video_0,3,0,10,20,50,60", {"boxes.csv:2", "x1 is 10", "not pixels"}},
      {"video_0,3,0,0.5,0.5,0.2,0.2", {"boxes.csv:2", "not a size"}},
      {"video_0,3,0,nan,0,1,1", {"boxes.csv:2", "x1: expected a number"}},
      {"video_0,3,40,0,0,1,1", {"boxes.csv:2", "frames 0 to 39"}},
      {"video_0,4,0,0,0,1,1", {"boxes.csv:2", "no grounded question with the id 4"}},
      {"video_9,3,0,0,0,1,1", {"boxes.csv:2", "no video 'video_9'"}},
      {"video_1,3,0,0,0,1,1", {"no box for a video of the split 'val'"}},
      {"", {"the list is empty below its header"}}};
  for (const auto& [line, parts] : cases) {
    here.write("data/grounded_boxes.csv", "video,question,frame,x1,y1,x2,y2\n" + line);
    expect_refusal(grounded, parts);
  }
  here.write("data/grounded_boxes.csv", "video,question,frame_id,x1,y1,x2,y2\nvideo_0,3,0,0,0,1,1");
  expect_refusal(grounded, {"'frame_id' would be ignored"});
}

TEST_F(Perception, BadJobsAreRefusedWithTheirCause) {
  PerceptionStandIn{.validation = 1, .training = 1, .test = 0}.write(here / "data");
  expect_refusal(objects + "tracker = 'cotracker3'", {"objects.tracker", "unknown value"});
  expect_refusal(objects + "split = 'test'", {"no object tracks in the split 'test'"});
  expect_refusal(points + "tracker = 'cotracker3'", {"'tracker_weights' is missing"});
  expect_refusal(points + "tracker = 'cotracker3'\ntracker_weights = 'gone.pth'", {"gone.pth"});
  expect_refusal(choices + "shots = -1", {"choices.shots", "or \"all\""});
  expect_refusal(choices + "split = 'train'", {"cannot be scored on it"});

  write_perception_job(objects);
  EXPECT_TRUE(mentions(reelmark("run job.toml --set models.narrow.crop=62").log, {"a multiple of 4"}));
  here.write("job.toml", boost::replace_all_copy(read_text(here / "job.toml"), "videos =", "#"));
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"evaluations.objects needs the videos"}));

  const fs::path validation = here / "data/annotations/all_valid.json";
  here.write(validation, boost::replace_all_copy(read_text(validation), "object_tracking", "other"));
  expect_refusal(grounded, {"object 0 answers question 3 of video_0, but has no track"});

  const fs::path training = here / "data/annotations/all_train.json";
  here.write(training, boost::replace_all_copy(read_text(training), "How many", "Which"));
  expect_refusal(choices, {"question 0 of video_0 is not in the training split"});
  fs::remove(training);
  expect_refusal(choices, {"needs the training split's questions"});
}

}  // namespace
}  // namespace reelmark::test
