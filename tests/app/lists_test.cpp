#include "app/on_motion.hpp"
#include "app/on_squares.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class OrdinaryLists : public Program {
 protected:
  // What `extract` makes of a case, as "id|class|split" for each video.
  Names extracted(const std::string& name) const {
    fs::copy(fixture("cases/" + name), here.path(), fs::copy_options::recursive);
    const Finished finished = reelmark("extract job.toml");
    if (finished.code != 0) return {finished.log};
    const fs::path file = here / trimmed(finished.out);
    const auto classes = read_hdf5<Names>(file, "classes");
    const auto labels = read_hdf5<std::vector<int>>(file, "labels");
    const auto splits = read_hdf5<Names>(file, "split");
    auto lines = read_hdf5<Names>(file, "ids");
    for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += '|' + classes.at(labels[i]) + '|' + splits[i];
    return lines;
  }

  // Two training videos and two test videos, each of a class of its own.
  void write_features(const Names& classes) const {
    here.write(
        "job.toml",
        "[datasets.f]\nformat = 'features'\nannotations = 'f.h5'\n[evaluations.e]\ntask = 'retrieval'\n");
    HighFive::File file(here / "f.h5", HighFive::File::Overwrite);
    file.createDataSet("ids", Names{"a", "b", "c", "d"});
    file.createDataSet("split", Names{"train", "train", "test", "test"});
    file.createDataSet("labels", std::vector{0, 1, 2, 3});
    file.createDataSet("classes", classes);
    file.createDataSet("features", std::vector<std::vector<float>>{{1, 0}, {0, 1}, {9, 1}, {1, 9}});
  }
};

TEST_F(OrdinaryLists, WithoutAHeader) {
  EXPECT_EQ(extracted("list-without-header"), (Names{"videos/10231.mp4|2|test", "videos/5870.mp4|0|test",
                                                     "videos/99104.mp4|11|test", "videos/412.mp4|2|test"}));
}

TEST_F(OrdinaryLists, OfAVideoFolder) {
  EXPECT_EQ(extracted("videofolder-metadata"),
            (Names{"0001.mp4|pour|test", "0002.mp4|stir|test", "0003.mp4|pour|test"}));
}

TEST_F(OrdinaryLists, OfFramesNamedInAnotherCase) {
  EXPECT_EQ(extracted("ucf101-jpegs-256"),
            (Names{"HandstandPushups/v_HandStandPushups_g08_c01.avi|HandstandPushups|train",
                   "HandstandWalking/v_HandstandWalking_g08_c01.avi|HandstandWalking|train",
                   "HandstandPushups/v_HandStandPushups_g01_c01.avi|HandstandPushups|test",
                   "HandstandWalking/v_HandstandWalking_g01_c01.avi|HandstandWalking|test"}));
}

TEST_F(OrdinaryLists, AFeatureFilesClassesAreSettledAsAListsAre) {
  write_features({"caf\u00e9", "run", "cafe\u0301", "Run"});
  const Finished asked = reelmark("run job.toml");
  EXPECT_EQ(asked.code, 2);
  EXPECT_TRUE(mentions(asked.log, {"'Run' looks like 'run'", "datasets.f.similar_labels"}));
  const Json row = run("--set datasets.f.similar_labels=merge")["results"][0];
  EXPECT_EQ(row["metrics"][to_plain_text(row["primary_metric"])]["value"], 1);
}

TEST_F(OrdinaryLists, CheckAndRunRefuseARowThatWasNeverWritten) {
  write_features({"x", "y", "z", "w"});
  {
    HighFive::File file(here / "f.h5", HighFive::File::ReadWrite);
    file.getDataSet("labels").write(std::vector{0, 1, 0, 1});
    file.getDataSet("features").select({3, 0}, {1, 2}).write_raw(std::array<float, 2>{}.data());
  }
  for (const std::string command : {"check", "run"}) {
    const Finished finished = reelmark(command + " job.toml");
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.out + finished.log, {"row 3", "never written"}));
  }
}

TEST_F(OrdinaryLists, ScoreJoinsNormalisationsAndRefusesLabelsThatLookAlike) {
  here.write("truth.csv", "id,label\na,caf\u00e9\nb,cafe\u0301\n");
  here.write("mine.csv", "id,label\na,cafe\u0301\nb,CAF\u00c9\n");
  const std::string command = "score classification --json --truth truth.csv --predictions mine.csv";
  EXPECT_EQ(Json::parse(reelmark(command).out)["metrics"]["accuracy"]["value"], 1);
  here.write("truth.csv", "id,label\na,q\nb,Q\n");
  const Finished refused = reelmark(command);
  EXPECT_EQ(refused.code, 2);
  EXPECT_TRUE(mentions(refused.log, {"truth.csv:3", "'Q' looks like 'q'"}));
}

TEST_F(ActionDetection, AvaWithoutItsLabelMapIsAskedAbout) {
  write_squares(here.path(), 2, 4);
  fs::remove(here / "annotations/ava_action_list_v2.2_for_activitynet_2019.pbtxt");
  write("r2plus1d", "epochs = 1");
  const Finished asked = reelmark("run job.toml");
  EXPECT_EQ(asked.code, 2);
  EXPECT_TRUE(mentions(asked.log, {"for_activitynet_2019.pbtxt", "label_map = \"all\""}));
  const Json row = run("--set datasets.squares.label_map=all")["results"][0];

  const std::string score = "score ava --json --truth annotations/ava_val_v2.2.csv --predictions runs/job/" +
                            to_plain_text(row["submission_file"]);
  const Finished refused = reelmark(score);
  EXPECT_EQ(refused.code, 2);
  EXPECT_TRUE(mentions(refused.log, {"--label-map all"}));
  EXPECT_EQ(Json::parse(reelmark(score + " --label-map all").out)["metrics"], row["metrics"]);
}

TEST_F(ActionDetection, FramesThatOutlastTheAnnotatedCutAreAskedAbout) {
  here.write("annotations/ava_val_v2.2.csv", "film,0902,0.1,0.1,0.5,0.5,1,0\n");
  here.write("annotations/boxes.csv", "film,0902,0.1,0.1,0.5,0.5,,1\n");
  for (int frame = 0; frame < 18; ++frame) here.write(fmt::format("videos/film/{}.jpg", frame), "");
  write("r2plus1d", "", "label_map = 'all'\nframe_rate = 0.01");
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"holds 30 minutes", "starts_at = 0"}));
}

TEST_F(OnMotion, CheckFindsMissingAndBadTrackFiles) {
  write_motion_job(3,
                   "episodes = 20\nmatcher = {name = 'trokens', points = 16, train_queries = 1, epochs = 0}");
  ASSERT_EQ(reelmark("check job.toml").code, 0);
  fs::remove(track_file("45-left/001"));
  here.write(track_file("0-left/002"), "not tracks");
  const Finished lenient = reelmark("check job.toml --set max_failed=0.2", 2);
  EXPECT_EQ(lenient.code, 0);
  EXPECT_TRUE(
      mentions(lenient.out, {"45-left/001.mp4: has no track file", "0-left/002.mp4: ", "2 warnings"}));

  const fs::path folder = track_file("0-left/002").parent_path().parent_path();
  fs::remove_all(folder);
  fs::create_directory(folder);
  const Finished empty = reelmark("check job.toml");
  EXPECT_EQ(empty.code, 2);
  EXPECT_TRUE(mentions(empty.out, {"has no track file", "72 errors"}));
}

}  // namespace
}  // namespace reelmark::test
