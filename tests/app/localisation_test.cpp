#include "app/timed_events.hpp"
#include "helpers/peak.hpp"

namespace reelmark::test {
namespace {

constexpr const char* small_head =
    "width = 32\nheads = 2\nlength = 32\nbatch_size = 8\nlearning_rate = 0.005\n";
constexpr const char* tiny_model = R"([models.tiny]
architecture = "dinov2"
weights = "random"
config = {hidden_size = 64, num_hidden_layers = 1, patch_size = 16}
frames = 2
resize = 32
crop = 32
)";
constexpr const char* perception_test =
    "[datasets.events]\nformat = 'perception_test'\nannotations = 'truth.json'\n";
constexpr const char* activitynet =
    "[datasets.events]\nformat = 'activitynet'\nannotations = 'truth.json'\nfeatures = 'tsp'\n";

double map_of(const Json& row) { return row["metrics"]["map"]["value"]; }

class Localising : public TimedEvents {
 protected:
  void write_job(const std::string& sections, const std::string& task, const std::string& keys) const {
    here.write("job.toml", fmt::format("{}\n[evaluations.e]\ntask = '{}_localisation'\n{}{}\n", sections,
                                       task, small_head, keys));
  }
  Json submission(const Json& row) const {
    return read_json_object(here / "runs/job" / to_plain_text(row["submission_file"]));
  }
  double untrained_map() const {
    return map_of(run("--set evaluations.e.learning_rate=0 --set evaluations.e.epochs=1")["results"][0]);
  }
};

TEST_F(Localising, ActionsAreFoundInVideosOnTwoRanksAndInTheirExportedWindows) {
  write_videos();
  write_perception_test();
  const std::string keys = "epochs = 30\n";
  write_job(fmt::format("{}{}videos = 'videos'", tiny_model, perception_test), "action",
            keys + "window_step = 0.5");
  const Json first = run("", 2);
  const Json& row = first["results"][0];
  EXPECT_GT(map_of(row), 0.85);
  EXPECT_EQ(first["work"]["videos_decoded"], all_videos);
  EXPECT_EQ(row["counts"]["scored"], all_videos - training_videos);
  const Finished scored =
      reelmark("score action-localisation --json --truth truth.json --predictions runs/job/" +
               to_plain_text(row["submission_file"]));
  EXPECT_EQ(map_of(Json::parse(scored.out)), map_of(row));

  const Finished again = reelmark("run job.toml");
  EXPECT_EQ(occurrences(again.log, "epoch 1 of"), 0);
  EXPECT_EQ(results()["work"]["videos_decoded"], 0);
  EXPECT_NEAR(map_of(results()["results"][0]), map_of(row), 1e-6);
  EXPECT_LT(untrained_map(), 0.2);
  const Json brief = run("--set evaluations.e.epochs=1")["results"][0];

  ASSERT_EQ(reelmark("extract job.toml").code, 0);
  const Json exported = Json::parse(reelmark("inspect --json runs/job/features/tiny/events.h5").out);
  EXPECT_EQ(exported["windows"], (Json{all_videos * seconds * 2, 64}));
  write_job(std::string(perception_test) + "features = 'runs/job/features/tiny/events.h5'", "action",
            "epochs = 1");
  const Json imported = run()["results"][0];
  EXPECT_EQ(imported["model"], "features");
  EXPECT_EQ(submission(imported), submission(brief));
}

TEST_F(Localising, SoundsAreFoundFromTheirLogMelOnTwoRanks) {
  write_videos();
  write_perception_test();
  write_job(std::string(perception_test) + "videos = 'videos'", "sound", "epochs = 30");
  const Json row = run("", 2)["results"][0];
  EXPECT_EQ(row["model"], "log_mel");
  EXPECT_GT(map_of(row), 0.85);
  EXPECT_LT(untrained_map(), 0.2);
}

// Half the classes can only be heard, and half only seen.
TEST_F(Localising, JoinedStreamsBothReachTheHead) {
  write_videos();
  write_perception_test();
  Json truth = read_json_object(here / "truth.json");
  for (Json& video : truth) {
    for (Json event : video["action_localisation"]) {
      event["label_id"] = event["label_id"].get<int>() + 20;
      video["sound_localisation"].push_back(event);
    }
  }
  here.write("truth.json", to_text(truth));
  write_job(fmt::format("{}{}videos = 'videos'", tiny_model, perception_test), "sound",
            "epochs = 40\ninputs = 'both'\nwindow_step = 0.5");
  EXPECT_GT(map_of(run("", 2)["results"][0]), 0.75);
}

TEST_F(Localising, PublishedFeaturesNeedNoModelAndTakeAClassifiersScores) {
  write_activitynet();
  write_job(activitynet, "action", "epochs = 30\nwindow_step = 0.5");
  const Json first = run("", 2);
  EXPECT_GT(map_of(first["results"][0]), 0.5);
  EXPECT_EQ(first["work"]["videos_decoded"], 0);
  EXPECT_LT(untrained_map(), 0.1);

  Json scores = {{"class", {class_name(2), class_name(0), class_name(1)}}};
  for (int video = training_videos; video < all_videos; ++video)
    scores["results"][id_of(video)] = {0.64, 0.2, 0.16};
  here.write("scores.json", to_text(scores));
  write_job(activitynet, "action",
            "epochs = 15\nwindow_step = 0.5\nclass_scores = 'scores.json'\nsegments = 2");
  const Json found = submission(run()["results"][0])["results"][id_of(training_videos)];
  ASSERT_EQ(found.size(), 4);
  EXPECT_EQ(std::tuple(found[0]["label"], found[2]["label"]), std::tuple(class_name(2), class_name(0)));
  EXPECT_NEAR(found[0]["score"].get<double>() / found[2]["score"].get<double>(), std::sqrt(0.64 / 0.2), 1e-6);
  const auto [early, late] = std::minmax(found[0]["segment"], found[1]["segment"]);
  EXPECT_NEAR(early[0].get<double>(), events_of(training_videos, "action")[0].when.start, 0.75);
  EXPECT_NEAR(late[1].get<double>(), events_of(training_videos, "action")[1].when.end, 0.75);
}

TEST_F(Localising, AnyNumberOfRanksTakesTheSameSteps) {
  write_activitynet();
  write_job(activitynet, "action", "epochs = 2\nwindow_step = 0.5\nseed = [0, 1]");
  const Json alone = run("--set evaluations.e.batch_size=2")["results"];
  const Json together = run("--set evaluations.e.batch_size=2 --cache other", 3)["results"];
  const auto loss = [](const Json& row) { return row["training"]["losses"][0].get<double>(); };
  EXPECT_NEAR(loss(together[0]), loss(alone[0]), 1e-3);
  EXPECT_GT(std::abs(loss(alone[1]) - loss(alone[0])), 1e-3);
}

TEST_F(Localising, BadFeaturesAreNamed) {
  write_activitynet();
  write_job(activitynet, "action", "epochs = 1\nwindow_step = 0.5");
  fs::remove(here / "tsp/v_video_00040.npy");
  here.write("tsp/v_video_00001.npy", "<html>Not found</html>");
  const Finished refused = reelmark("run job.toml");
  EXPECT_EQ(refused.code, 1);
  EXPECT_TRUE(mentions(
      refused.log, {"video_00040: has no features", "v_video_00001.npy: is not a NumPy file", "max_failed"}));

  EXPECT_EQ(to_text(run("--set max_failed=0.1")["results"][0]["counts"]),
            R"({"listed":12,"failed":1,"scored":11,"train":31,"val":0,"train_failed":1})");

  write_npy(1, std::vector<float>(96), 32);
  const Finished transposed = reelmark("run job.toml --set max_failed=0.1", 2);
  EXPECT_EQ(transposed.code, 2);
  EXPECT_TRUE(mentions(transposed.log, {"video_00001 have 32 channels", "(steps, channels)"}));
}

TEST_F(Localising, BadSettingsAreRefused) {
  write_activitynet();
  write_job(activitynet, "action", "");
  here.write("scores.json", R"({"results": {}})");
  fs::create_directory(here / "empty");
  for (const auto& [setting, cause] : std::map<std::string, std::string>{
           {"evaluations.e.length=100", "multiple of 32"},
           {"evaluations.e.heads=3", "multiple of heads"},
           {"evaluations.e.inputs=sound", "needs the videos"},
           {"evaluations.e.class_scores=scores.json", "lacks 12 of 12"},
           {"datasets.events.features=empty", "features for none of the videos"},
           {"datasets.events.features=truth.json", "neither a folder"}}) {
    const Finished finished = reelmark("run job.toml --set " + setting);
    EXPECT_EQ(finished.code, 2) << setting;
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

TEST_F(Localising, ATestSplitGivesASubmissionAndNoScore) {
  write_activitynet();
  Json truth = read_json_object(here / "truth.json");
  truth["database"][id_of(40)] = {{"subset", "testing"}, {"annotations", Json::array()}};
  here.write("truth.json", to_text(truth));
  write_job(activitynet, "action", "epochs = 2\nwindow_step = 0.5\nsplit = 'test'");
  const Json row = run()["results"][0];
  EXPECT_TRUE(row["metrics"].empty());
  const Json handed = submission(row)["results"];
  EXPECT_EQ(handed.size(), 1);
  EXPECT_FALSE(handed.at(id_of(40)).empty());
}

// An hour's frames would take 187 MB at the crop's size, and its samples 230 MB.
TEST_F(Localising, MemoryDoesNotGrowWithAVideosLength) {
  write_perception_test(9);
  Json truth = read_json_object(here / "truth.json");
  here.write("truth.json", to_text({{id_of(0), truth[id_of(0)]}}));
  write_job(fmt::format("{}{}videos = 'videos'", tiny_model, perception_test), "action",
            "inputs = 'both'\nsplit = 'train'\nsound_step = 1");
  const auto peak_for = [&](int length) {
    EXPECT_EQ(shell(here, fmt::format("mkdir -p videos && ffmpeg -v error -y -f lavfi -i "
                                      "color=s=16x16:r=2:d={0} -f lavfi -i sine=r=4000:d={0} "
                                      "-c:v mpeg4 -c:a pcm_u8 videos/{1}.mkv",
                                      length, id_of(0)))
                  .code,
              0);
    return peak_memory_of(here, command("extract job.toml --set models.tiny.resize=96 --set "
                                        "models.tiny.crop=96 --set models.tiny.config.patch_size=48"));
  };
  const long minute = peak_for(60);
  EXPECT_LT(peak_for(3600), minute + 30 * 1024);
  EXPECT_EQ(Json::parse(reelmark("inspect --json runs/job/features/tiny/events.h5").out)["windows"][0], 3375);
}

}  // namespace
}  // namespace reelmark::test
