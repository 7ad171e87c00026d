#include "app/on_squares.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::test {
namespace {

double detection_map(const Json& row) { return row["metrics"]["map"]["value"]; }

TEST_F(ActionDetection, LearnsWhoDoesWhatOnTwoRanks) {
  write_squares(here.path(), 4, 48);
  write("r2plus1d", "epochs = 20\noptimiser = 'adam'\nlearning_rate = 0.01\nwarmup_epochs = 0\ndropout = 0");
  const Json row = run("", 2)["results"][0];
  // Each action is true of three boxes in eight. A head that ignored the boxes would be near 0.6.
  EXPECT_GT(detection_map(row), 0.85);
  EXPECT_EQ(occurrences(submission(row), "\n"), 24 * 4 * 3);
  EXPECT_TRUE(submission(row).starts_with("-film000003,0001,0.1,0.1,0.4,0.4,1,"));
  const Finished scored = reelmark(
      "score ava --json --truth annotations/ava_val_v2.2.csv --label-map annotations/*.pbtxt --predictions "
      "runs/job/" +
      to_plain_text(row["submission_file"]));
  EXPECT_EQ(Json::parse(scored.out)["metrics"], row["metrics"]);

  const Finished again = reelmark("run job.toml --set evaluations.e.evaluator=slowfast");
  EXPECT_EQ(occurrences(again.log, "epoch 1 of"), 0);
  EXPECT_TRUE(mentions(again.log, {"detecting: 3 cached, 0 to compute"}));
  EXPECT_EQ(results()["results"][0]["scorer"]["evaluator"], "slowfast");
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"Break-downs", "blinks"}));
}

TEST_F(ActionDetection, AFrozenImageBackboneTellsTheColours) {
  write_squares(here.path(), 3, 32);
  write("dinov2", "epochs = 15\nlearning_rate = 0.1");
  const Json row = run()["results"][0];
  EXPECT_EQ(row["settings"]["trained"], "head");
  EXPECT_GT(detection_map(row), 0.65);
}

TEST_F(ActionDetection, AnImageResNetIsFrozenByDefault) {
  write_squares(here.path(), 3, 32);
  write("../layouts/resnet.safetensors", "epochs = 6\nlearning_rate = 0.003");
  const Json row = run()["results"][0];
  EXPECT_EQ(row["recipe"]["name"], "boxes_frozen");
  const Json& frozen = row["training"]["losses"];
  EXPECT_LT(frozen.back().get<double>(), frozen[0].get<double>());
  const Json tuned = run("--set evaluations.e.trained=all")["results"][0]["training"]["losses"];
  EXPECT_LT(tuned.back().get<double>(), frozen.back().get<double>());
}

// Its feature has 12 channels, and its tokens have 16.
TEST_F(ActionDetection, TheHeadIsAsWideAsTheTokensAndNotAsTheFeature) {
  write_squares(here.path(), 2, 8);
  write("../backbones/timm_pe_core", "epochs = 6\nlearning_rate = 0.003");
  const Json losses = run()["results"][0]["training"]["losses"];
  EXPECT_LT(losses.back().get<double>(), losses[0].get<double>());
}

// The two runs start alike, and part as the backbone moves.
TEST_F(ActionDetection, AnImageBackboneCanBeFinetunedToo) {
  write_squares(here.path(), 2, 8);
  write("dinov2", "epochs = 4\nlearning_rate = 0.01");
  const Json frozen = run()["results"][0]["training"]["losses"];
  const Json tuned = run("--set evaluations.e.trained=all")["results"][0]["training"]["losses"];
  EXPECT_NEAR(tuned[0].get<double>(), frozen[0].get<double>(), 0.01);
  EXPECT_GT(std::abs(tuned[3].get<double>() - frozen[3].get<double>()), 1e-3);
}

TEST_F(ActionDetection, FilmsCutsAndFoldersGiveTheSameClips) {
  write_squares(here.path(), 2, 8);
  write("videomae", "epochs = 1");
  const auto loss = [&] { return run()["results"][0]["training"]["losses"][0].get<double>(); };
  const double whole = loss();
  ASSERT_EQ(shell(here, "sed -i 's/,000/,090/' annotations/*.csv").code, 0);
  const Finished uncut = reelmark("run job.toml");
  EXPECT_NE(uncut.code, 0);
  EXPECT_TRUE(mentions(uncut.log, {"-film000000.mp4", "starts_at = 900"}));
  write("videomae", "epochs = 1", "starts_at = 900");
  EXPECT_EQ(loss(), whole);

  ASSERT_EQ(shell(here,
                  "for f in videos/*.mp4; do mkdir ${f%.mp4} && ffmpeg -v error -i $f ${f%.mp4}/%06d.png && "
                  "rm $f; done")
                .code,
            0);
  write("videomae", "epochs = 1", "frame_rate = 10");
  EXPECT_NEAR(loss(), whole, 1e-4);
}

TEST_F(ActionDetection, ATestSplitGivesAFileToHandIn) {
  write_squares(here.path(), 2, 8);
  fs::remove(here / "annotations/ava_val_v2.2.csv");
  here.write("annotations/ava_test_v2.2.txt", "-film000001\r\n");
  write("r2plus1d", "epochs = 1");
  const Finished finished = reelmark("run job.toml");
  ASSERT_EQ(finished.code, 0) << finished.log;
  const Json row = results()["results"][0];
  EXPECT_TRUE(row["metrics"].empty());
  EXPECT_EQ(occurrences(submission(row), "\n"), 4 * 4 * 3);
  EXPECT_TRUE(mentions(finished.out, {"to hand in", row["submission_file"]}));
  EXPECT_EQ(reelmark("report runs/job").code, 0);
}

TEST_F(ActionDetection, HasNoBestEpoch) {
  write_squares(here.path(), 4, 4);
  write("r2plus1d", "epochs = 1\nbest_epoch = true");
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"best_epoch"}));
}

TEST_F(ActionDetection, BadBoxesAreNamed) {
  write_squares(here.path(), 2, 4);
  write("r2plus1d", "");
  for (const auto& [line, cause] :
       {std::pair("-film000001,0001,10,20,50,60,,0.9", "boxes.csv:1: the box is outside 0..1"),
        {"-film000001,0001,0.5,0.5,0.2,0.2,,0.9", "not a width and a height"},
        {"-film000001,0001,0.1,0.1,0.2,0.2,,95", "the score is 95"},
        {"-film000001,0001,0.1,0.1,0.2,0.2,4,0.9", "the action is 4; expected 1 to 3"},
        {"-film000001,0001,0.1,0.1,0.2,0.2,,0.5", "no box that scores 0.9 or more"},
        {"other,0001,0.1,0.1,0.2,0.2,,0.9", "no box of a listed video"}}) {
    here.write("annotations/boxes.csv", line);
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

}  // namespace
}  // namespace reelmark::test
