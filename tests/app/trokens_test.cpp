#include "app/on_motion.hpp"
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

  const Finished again = reelmark("run job.toml");
  EXPECT_EQ(occurrences(again.log, "training trokens"), 0);
  EXPECT_EQ(results()["work"]["tracks_reused"], 240);
  EXPECT_EQ(results()["results"][5]["metrics"], rows[5]["metrics"]);
}

TEST_F(OnMotion, TrokensTrainsAtEachRowsShots) {
  const std::string trokens =
      "name = 'trokens', points = 4, sampling = 'random', heads = 2, train_queries = 1, epochs = 1, "
      "episodes_per_epoch = 1, validate_every = 0";
  write_motion_job(3,
                   fmt::format("episodes = 5\nshots = [1, 2]\nmatcher = [{{{0}}}, {{{0}, train_shots = 1}}, "
                               "{{{0}, train_shots = 2}}]",
                               trokens));
  const Json rows = run()["results"];
  EXPECT_NE(rows[1]["weights_file"], rows[2]["weights_file"]);
  EXPECT_EQ(rows[0]["weights_file"], rows[1]["weights_file"]);
  EXPECT_EQ(rows[3]["weights_file"], rows[2]["weights_file"]);
  EXPECT_EQ(rows[4]["weights_file"], rows[1]["weights_file"]);
}

TEST_F(OnMotion, TheShippedJobReadsTheAuthorsLists) {
  std::string table = "vid_id,vid_base_path,label_id,split\n";
  Json gym;
  for (const auto& [first, split] : {std::pair(0, "train"), {5, "val"}, {10, "test"}}) {
    Json ssv2;
    for (int video = 11 * first; video < 11 * (first + 5); ++video) {
      const std::string id = fmt::format("video{:06}", video);
      table += fmt::format("{0},{0}.mp4,{1},{2}\n", id, video / 11, split);
      ssv2.push_back({{"id", id}, {"label", video / 11 - first}});
      if (first < 10) gym.push_back({{"id", id}, {"label_id", video / 11}, {"new_split", split}});
    }
    for (const char* name : {"ssv2_small", "ssv2_full"})
      here.write(fmt::format("pt/few_shot_info/{}/{}_few_shot.json", name, split), to_text(ssv2));
  }
  for (const char* name : {"kinetics100.csv", "ucf_few_shot.csv", "hmdb_few_shot.csv"})
    here.write(fs::path("pt/few_shot_info") / name, table);
  here.write("pt/few_shot_info/finegym/master_few_shot.json", to_text(gym));
  for (const char* name : {"ssv2", "k400", "ucf101", "hmdb51", "finegym"})
    here.write(fmt::format("pt/cotracker3_bip_fr_32/{}/feat_dump/video000000.pkl", name), "");
  fs::create_directories(here / "v/videos");
  here.write("job.toml",
             fmt::format("include = '{}'\n[models.narrow]\narchitecture = 'dinov2'\nweights = 'random'\n"
                         "config = {{hidden_size = 32, num_hidden_layers = 1, num_attention_heads = 2}}",
                         (source_folder() / "jobs/trokens.toml").string()));
  const Finished finished = shell(here, "TROKENS_PT_DATA=pt SSV2=v KINETICS=v UCF101=v HMDB51=v FINEGYM=v " +
                                            command("check job.toml --json"));
  const Json plan = Json::parse(finished.out)["plan"];
  ASSERT_EQ(plan.size(), 6 * 2) << finished.out;
  for (const Json& unit : plan)
    EXPECT_EQ(unit["settings"]["matcher_settings"]["train_shots"], unit["settings"]["shots"]);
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
allow_leaks = true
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

  const Finished unknown = reelmark(fmt::format(
      "run job.toml --set datasets.clips.format=few_shot --set datasets.clips.annotations={} --set "
      "evaluations.e.matcher.weights={}",
      shell_word(lists), shell_word(fixture("augment.safetensors"))));
  EXPECT_EQ(unknown.code, 2);
  EXPECT_TRUE(mentions(unknown.log, {"set the matcher's trained_on", "568"}));
}

}  // namespace
}  // namespace reelmark::test
