#include "cli/on_motion.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

double trokens_accuracy(const Json& row) { return row["metrics"]["accuracy"]["value"]; }

TEST_F(OnMotion, TrainingTakesTrokensWellAboveAppearance) {
  const std::string trokens =
      "name = 'trokens', points = 16, sampling = 'random', heads = 2, train_queries = 2, "
      "episodes_per_epoch = 50, learning_rate = 0.003, validate_every = 2, validation_episodes = 200";
  write_motion_job(10, fmt::format("episodes = 1000\nshots = [1, 5]\nmatcher = ['prototype', {{{0}, epochs = "
                                   "0}}, {{{0}, epochs = 6}}]",
                                   trokens));
  const Json rows = run("", 2)["results"];
  EXPECT_LT(trokens_accuracy(rows[0]), 0.3);
  EXPECT_GT(trokens_accuracy(rows[2]), 0.75);
  EXPECT_GT(trokens_accuracy(rows[2]), trokens_accuracy(rows[1]) + 0.3);
  EXPECT_GT(trokens_accuracy(rows[5]), trokens_accuracy(rows[2]));
  EXPECT_EQ(rows[2]["training"]["validation"].size(), 3);
  EXPECT_EQ(to_text(rows[2]["tokens"]), R"({"computed":60,"reused":0})");
  EXPECT_EQ(to_text(rows[5]["tokens"]), R"({"computed":0,"reused":60})");

  const Finished again = reelmark("run job.toml");
  EXPECT_EQ(occurrences(again.log, "training trokens"), 0);
  EXPECT_EQ(results()["work"]["tracks_reused"], 240);
  EXPECT_EQ(results()["results"][5]["metrics"], rows[5]["metrics"]);
}

TEST_F(OnMotion, RunsFromVideoToAccuracyOnTwoRanksWithEachAblation) {
  const std::string trokens =
      "name = 'trokens', tracker = 'random', tracker_resolution = 64, tracker_iterations = 1, "
      "tracking_fps = 2.5, points = 9, heads = 2, train_queries = 1, epochs = 1, episodes_per_epoch = 2, "
      "validate_every = 0";
  write_motion_job(3,
                   fmt::format("episodes = 20\nshots = 2\nmatcher = [{{{0}}}, {{{0}, intra_motion = false}}, "
                               "{{{0}, inter_motion = false}}, {{{0}, query_points = 'grid'}}]",
                               trokens));
  const Json first = run("--set models.narrow.config.patch_size=16 --set models.narrow.precision=bf16", 2);
  EXPECT_EQ(first["work"]["tracks_computed"], 2 * 54);
  const Json& rows = first["results"];
  const auto flops = [&](std::size_t row, const char* part) {
    return rows[row]["flops"][part].get<double>();
  };
  EXPECT_EQ(flops(0, "head") - flops(1, "head"), 2 * 8 * 9 * (32 * 128 + 128 * 32));
  EXPECT_EQ(flops(0, "head") - flops(2, "head"), 2 * 8 * 9 * (18 * 128 + 128 * 32));
  EXPECT_LT(flops(3, "tracker"), flops(0, "tracker"));
  EXPECT_EQ(flops(0, "total"), flops(0, "head") + flops(0, "backbone") + flops(0, "tracker"));
  for (std::size_t i = 1; i < 4; ++i) EXPECT_NE(rows[i]["training"]["losses"], rows[0]["training"]["losses"]);
}

TEST_F(OnMotion, AVideoWithoutUsableTracksIsNamedAndCounted) {
  write_motion_job(3,
                   "episodes = 20\nmatcher = ['prototype', {name = 'trokens', points = 16, train_queries = "
                   "1, epochs = 0}]");
  run();
  fs::remove(track_file("45-left/001"));
  fs::copy_file(fixture("golden/sample_tracks.pkl"), track_file("0-left/002").replace_extension(".pkl"));
  const Finished finished = reelmark("run job.toml", 2);
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(
      finished.log, {"45-left/001.mp4: has no track file", "0-left/002.mp4: is 64 x 64 pixels", "002.pkl"}));
  EXPECT_EQ(results()["results"][0]["status"], "ok");
  EXPECT_EQ(results()["results"][1]["status"], "failed");

  const Json lenient = run("--set max_failed=0.1");
  EXPECT_EQ(lenient["failed_videos"].size(), 2);
  EXPECT_EQ(lenient["results"][1]["status"], "partial");
  EXPECT_EQ(to_text(lenient["results"][1]["counts"]),
            R"({"listed":18,"failed":1,"scored":17,"train":35,"val":18,"train_failed":1})");
}

// The fixtures' frames, four times over, with a checkpoint and tracks as the authors save them.
class AuthorsFiles : public Program {
 protected:
  AuthorsFiles() {
    for (const std::string name : {"a", "b", "c", "d"}) {
      fs::create_directory_symlink(fixture("frames"), here / name);
      here.write("tracks/" + name + ".pkl", read_bytes(fixture("few_shot/tracks.pkl")));
    }
    here.write("clips.csv", "path,label\na,x\nb,x\nc,y\nd,y\n");
    here.write("job.toml", fmt::format(R"([models.mine]
weights = '{0}'
config.num_attention_heads = 2
frames = 3
resize = [21, 28]
crop = [21, 28]
[datasets.clips]
format = "csv"
annotations = "clips.csv"
frame_rate = 30
tracks = "tracks"
[evaluations.e]
task = "few_shot"
ways = 2
episodes = 5
matcher = {{ name = "trokens", weights = '{0}', points = 5, heads = 2, sampling = "random" }}
)",
                                       fixture("few_shot/trokens.pyth").string()));
  }
};

TEST_F(AuthorsFiles, GiveThePyTorchDescriptorsWithEachQuirkCorrectedOrNot) {
  const Json expected = read_json_object(fixture("few_shot/descriptors.json"));
  ASSERT_EQ(expected.size(), 5);
  for (const auto& [quirk, frames] : expected.items()) {
    fs::remove_all(here / "cache/tokens");
    run(quirk == "none" ? "" : "--set evaluations.e.matcher.correct=" + quirk);
    const fs::path shard = files_in(*fs::directory_iterator(here / "cache/tokens"), ".h5").at(0);
    const auto found = read_hdf5<std::vector<std::vector<float>>>(shard, "arrays/descriptor/values");
    for (std::size_t i = 0; i < 48; ++i)
      EXPECT_NEAR(found[i / 16][i % 16], frames[i / 16][i % 16].get<double>(), 1e-4) << quirk;
  }
}

TEST_F(AuthorsFiles, MustFitTheModelAndTheSettings) {
  const std::vector<std::pair<std::string, Names>> cases = {
      {"--model mine=" + shell_word(fixture("models/dinov2_swiglu")), {"trokens.pyth", "another backbone"}},
      {"--set evaluations.e.matcher.points=6", {"cross_motion_module.fc2.c_fc.weight", "expected [64, 12]"}},
      {"--set evaluations.e.matcher.intra_motion=false", {"hod_motion_module", "has no place"}},
      {"--set evaluations.e.matcher.query_points=grid", {"give the matcher a tracker"}},
      {"--set models.mine.resize=40", {"whole frames"}},
      {"--set datasets.clips.tracks=nowhere", {"nowhere is not a folder"}}};
  for (const auto& [arguments, parts] : cases) {
    const Finished finished = reelmark("run job.toml " + arguments);
    EXPECT_EQ(finished.code, 2) << arguments;
    EXPECT_TRUE(mentions(finished.log, parts));
  }
}

TEST_F(AuthorsFiles, TrainedOnFullCannotBeTestedOnSmall) {
  const fs::path lists = published_lists() / "molo/ssv2_small";
  if (!fs::exists(lists)) GTEST_SKIP() << "needs REELMARK_TEST_SPLITS";
  const Finished finished =
      reelmark("run job.toml --set datasets.clips.format=few_shot --set datasets.clips.annotations=" +
               shell_word(lists));
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"trained on ssv2_full", "ssv2_small", "568"}));
}

}  // namespace
}  // namespace reelmark::test
