// The Perception Test's downloads, unpacked side by side.
#include "app/timed_events.hpp"

namespace reelmark::test {
namespace {

class PerceptionDownloads : public TimedEvents {
 protected:
  static Json video_with(const Json& tasks, const std::string& split = "valid") {
    Json entry = {
        {"metadata", {{"split", split}, {"frame_rate", 1}, {"num_frames", 20}, {"resolution", {100, 100}}}}};
    entry.update(tasks);
    return entry;
  }

  static Json sounds(int label, const std::string& name) {
    return Json::array({{{"label_id", label}, {"label", name}, {"timestamps", {1e6, 3e6}}}});
  }

  // A box that is given at frame 0. By frame 1 it has moved right by `shift`.
  static Json track(double shift) {
    return Json::array({{{"id", 0},
                         {"frame_ids", {0, 1}},
                         {"bounding_boxes", {{0, 0, 0.4, 0.4}, {shift, 0, shift + 0.4, 0.4}}},
                         {"initial_tracking_box", {1, 0}}}});
  }

  // Holding still scores an IoU of 1 on video_1, and 0 on video_2.
  void write_full_split() const {
    const Json question = Json::array({{{"id", 0}, {"question", "Track it."}, {"answers", {0}}}});
    here.write("pt/all_valid.json",
               to_text({{"video_1", video_with({{"object_tracking", track(0)},
                                                {"sound_localisation", sounds(17, "Object:Tearing")}})},
                        {"video_2", video_with({{"object_tracking", track(0.5)},
                                                {"grounded_question", question},
                                                {"sound_localisation", sounds(16, "Other:Other")}})}}));
  }

  void write_pt_job(const std::string& rest) const {
    here.write("job.toml", "[datasets.pt]\nformat = 'perception_test'\nannotations = 'pt'\n" + rest);
  }

  double held_still() const {
    write_pt_job("[evaluations.e]\ntask = 'object_tracking'\ntracker = 'static'\n");
    return run()["results"][0]["metrics"]["average_iou"]["value"];
  }

  void expect_refused(const Names& parts) const {
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, parts));
  }

  // As the publisher has them: a folder for each split and kind.
  void write_split_features() const {
    write_activitynet();
    write_perception_test();
    fs::create_directories(here / "pt");
    fs::rename(here / "truth.json", here / "pt/all.json");
    for (int video = 0; video < all_videos; ++video) {
      const char* split = video % 11 < 8 ? "train" : "valid";
      const std::string rows = read_bytes(here / fmt::format("tsp/v_{}.npy", id_of(video)));
      here.write(fmt::format("pt/action_localisation_{}_video_features/{}.npy", split, id_of(video)), rows);
      here.write(fmt::format("pt/sound_localisation_{}_audio_features/{}.npy", split, id_of(video)), rows);
    }
  }

  static constexpr const char* brief_actions =
      "\n[evaluations.e]\ntask = 'action_localisation'\nwidth = 8\nlength = 32\nepochs = 1\nwindow_step = "
      "0.5\n";
};

TEST_F(PerceptionDownloads, ATasksOwnFileGivesItsVideosAndItsClasses) {
  write_full_split();
  EXPECT_EQ(held_still(), 0.5);
  here.write("pt/object_tracking_valid_subset.json",
             to_text({{"video_1", video_with({{"object_tracking", track(0)}})}}));
  EXPECT_EQ(held_still(), 1);

  here.write("own.json", to_text({{"video_1", video_with({{"sound_localisation", sounds(3, "Tearing")}})}}));
  here.write("mine.json", R"({"video_1": [{"label": "3", "score": "0.9", "timestamps": [1, 3]}]})");
  for (const char* truth : {"pt/all_valid.json --truth own.json", "own.json --truth pt/all_valid.json"}) {
    const Finished scored =
        reelmark(fmt::format("score sound-localisation --json --predictions mine.json --truth {}", truth));
    ASSERT_EQ(scored.code, 0) << scored.log;
    EXPECT_EQ(Json::parse(scored.out)["metrics"]["map"]["value"], 1);
    EXPECT_EQ(Json::parse(scored.out)["counts"]["listed"], 1);
  }
}

TEST_F(PerceptionDownloads, TheObjectsOfGroundedQuestionsAreNotThoseOfObjectTracking) {
  write_full_split();
  here.write("pt/grounded_question_valid.json",
             to_text({{"video_2", read_json_object(here / "pt/all_valid.json")["video_2"]}}));
  here.write("pt/object_tracking_valid_subset.json",
             to_text({{"video_1", video_with({{"object_tracking", track(0)}})}}));
  fs::remove(here / "pt/all_valid.json");
  EXPECT_EQ(held_still(), 1);

  here.write("boxes.csv", "video,question,frame,x1,y1,x2,y2\nvideo_2,0,0,0,0,0.4,0.4\n");
  write_pt_job("[evaluations.e]\ntask = 'grounded_question'\ntracker = 'static'\nboxes = 'boxes.csv'\n");
  // One hit, one miss and one false box, at every threshold.
  EXPECT_NEAR(run()["results"][0]["metrics"]["hota"]["value"].get<double>(), 1.0 / 3, 1e-9);
}

TEST_F(PerceptionDownloads, AListOfIdsKeepsItsTaskToItsVideos) {
  write_full_split();
  here.write("pt/object_tracking_train_id_list.csv", "video_8,video_9");
  here.write("pt/grounded_question_valid_id_list.csv", "video_2");
  for (const char* list : {"video_1,video_1\n", "\xEF\xBB\xBFvideo_id\r\n\"video_1\"\r\n"}) {
    here.write("pt/object_tracking_valid_subset_id_list.csv", list);
    EXPECT_EQ(held_still(), 1);
  }
  here.write("pt/object_tracking_valid_subset_id_list.csv", "video_1,video_3");
  expect_refused({"subset_id_list.csv: lists 'video_3'", "no such video in the split 'val'"});
  here.write("pt/object_tracking_valid_subset.json",
             to_text({{"video_1", video_with({{"object_tracking", track(0)}})}}));
  expect_refused({"subset_id_list.csv: lists 'video_3'"});
  fs::rename(here / "pt/object_tracking_valid_subset_id_list.csv", here / "pt/my_id_list.csv");
  expect_refused({"my_id_list.csv", "must give its task and its split"});
}

TEST_F(PerceptionDownloads, TwoFilesThatDisagreeAreRefused) {
  write_full_split();
  fs::copy_file(here / "pt/all_valid.json", here / "pt/sample.json");
  EXPECT_EQ(held_still(), 0.5);
  Json sample = read_json_object(here / "pt/sample.json");
  sample["video_2"]["object_tracking"] = track(0);
  here.write("pt/sample.json", to_text(sample));
  expect_refused({"all_valid.json and ", "sample.json differ in the object_tracking of video_2"});
}

TEST_F(PerceptionDownloads, ATasksSubsetIsNotJoinedWithItsWhole) {
  const Json still = video_with({{"object_tracking", track(0)}});
  const Json moving = video_with({{"object_tracking", track(0.5)}});
  here.write("pt/object_tracking_valid_subset.json", to_text({{"video_1", still}}));
  here.write("pt/object_tracking_valid.json", to_text({{"video_2", moving}}));
  EXPECT_EQ(held_still(), 0.5);
  here.write("pt/object_tracking_valid.json", to_text({{"video_1", still}, {"video_2", moving}}));
  expect_refused({"object_tracking_valid.json", "object_tracking_valid_subset.json", "video_2"});
  here.write("pt/object_tracking_valid_subset_id_list.csv", "video_1");
  EXPECT_EQ(held_still(), 1);
}

TEST_F(PerceptionDownloads, ATruthInSecondsIsRefused) {
  Json events = sounds(0, "Tearing");
  events[0]["timestamps"] = {1, 3};
  here.write("truth.json", to_text({{"video_1", video_with({{"sound_localisation", events}})}}));
  here.write("mine.json", R"({"video_1": [{"label": "0", "score": "0.9", "timestamps": [1, 3]}]})");
  const Finished finished = reelmark("score sound-localisation --truth truth.json --predictions mine.json");
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"truth.json", "expected microseconds"}));
}

TEST_F(PerceptionDownloads, ClassesThatTheSplitsNumberDifferentlyAreRefused) {
  const Json tasks = {{"object_tracking", track(0)}, {"sound_localisation", sounds(17, "Object:Tearing")}};
  here.write("pt/all_train.json", to_text({{"video_1", video_with(tasks, "train")}}));
  here.write("pt/challenge_sound_localisation_valid.json",
             to_text({{"video_2", video_with({{"sound_localisation", sounds(3, " Object:Tearing")}})}}));
  write_pt_job("videos = 'pt'\n[evaluations.e]\ntask = 'sound_localisation'\n");
  expect_refused({"class 17 is 'Object:Tearing'", "challenge_sound_localisation_train.json"});
}

TEST_F(PerceptionDownloads, FeaturesComeInAFolderForEachSplit) {
  write_split_features();
  write_pt_job(std::string("features = 'tsp'") + brief_actions);
  const Json together = run()["results"][0];
  for (const char* features :
       {"'pt'",
        "['pt/action_localisation_train_video_features', 'pt/action_localisation_valid_video_features']"}) {
    write_pt_job(fmt::format("features = {}{}", features, brief_actions));
    EXPECT_EQ(run()["results"][0]["submission_file"], together["submission_file"]);
  }
  write_pt_job(std::string("features = ['pt', 'tsp']") + brief_actions);
  expect_refused({"both hold features of video_00000"});
}

TEST_F(PerceptionDownloads, LocalisationsTestSplitIsKnownByItsListAlone) {
  write_split_features();
  here.write("pt/localisation_challenge_test_id_list.csv", "video_77");
  here.write("pt/action_localisation_test_video_features/video_77.npy",
             read_bytes(here / "tsp/v_video_00000.npy"));
  write_pt_job(fmt::format("features = 'pt'{}split = 'test'", brief_actions));
  const Json handed =
      read_json_object(here / "runs/job" / to_plain_text(run()["results"][0]["submission_file"]));
  EXPECT_EQ(handed.size(), 1);
  EXPECT_TRUE(handed.contains("video_77"));
}

}  // namespace
}  // namespace reelmark::test
