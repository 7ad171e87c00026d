#include <set>
#include "app/on_a_server.hpp"
#include "data/perception_stand_in.hpp"

namespace reelmark::test {

namespace {

class AskedPerception : public OnAServer {
 protected:
  AskedPerception() {
    PerceptionStandIn{.validation = 4}.write(here / "data");
    answer = [](const Chat& chat) { return said("<think>A?</think>The answer is " + chat.letter_of("two")); };
  }

  void number_frames() const {
    for (int video = 0; video < 7; ++video)
      film(fmt::format("data/videos/video_{}.mp4", video), 40, 20, video);
  }

  void write(const std::string& evaluation) const {
    here.write("job.toml", model_table("vlm", "attempts = 1") +
                               "[datasets.pt]\nformat = 'perception_test'\nannotations = "
                               "'data/annotations'\nvideos = 'data/videos'\n[evaluations.e]\n" +
                               evaluation);
  }

  Json submitted(const Json& row) const {
    return read_json_object(here / "runs/job" / to_plain_text(row["submission_file"]));
  }

  const std::string choices = "task = 'mc_question'\nanswerer = 'model'\nframes = 4\n";
};

TEST_F(AskedPerception, NoVideoIsShownWithoutItsSplitsCutFrames) {
  const auto expect_refusal = [&](const std::string& flags, const std::string& file) {
    const Finished finished = reelmark("run job.toml " + flags);
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, {"would show their answers", file, "cut_frames"}));
  };
  write(choices);
  fs::remove(here / "data/annotations/cut_frame_mapping_train.json");
  expect_refusal("--set evaluations.e.shots=1", "cut_frame_mapping_train.json");
  here.write("data/annotations/cut_frame_mapping_valid.json", R"({"nid": "cut_frame", "video_99": 5})");
  expect_refusal("", "cut_frame_mapping_valid.json");
  EXPECT_TRUE(chats().empty());
  for (const char* key :
       {"datasets.pt.cut_frames=false", "evaluations.e.frames=0", "evaluations.e.split=test"})
    EXPECT_EQ(reelmark(fmt::format("run job.toml --set {}", key)).code, 0) << key;
}

TEST_F(AskedPerception, ABlindModelThatThinksFirstIsNotScoredAsZero) {
  write(choices);
  answer = [](const Chat& chat) {
    if (chat.body.contains("max_tokens")) return completion("Okay, the user asks about", "length");
    return said("<think>A?</think>" + chat.letter_of("two"));
  };
  const Finished finished = reelmark("run job.toml --set evaluations.e.frames=0");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"no answer can be read", "reasoning = true"}));
  const Json row = run("--set evaluations.e.frames=0 --set models.vlm.reasoning=true")["results"][0];
  EXPECT_EQ(value_of(row, "accuracy"), 1);
}

TEST_F(AskedPerception, FramesEndAtTheCutAndExamplesComeFirst) {
  number_frames();
  write(choices + "shots = [0, 2]");
  here.write("data/annotations/cut_frame_mapping_valid.json",
             R"({"video_0": 10, "video_1": -1, "video_4": 22})");
  const Json rows = run("", 2)["results"];
  for (const Json& row : rows) {
    EXPECT_EQ(value_of(row, "accuracy"), 1);
    EXPECT_EQ(row["breakdowns"]["area"][1]["count"], 4);
    EXPECT_EQ(submitted(row)["video_1"]["mc_question"][0],
              (Json{{"id", 0}, {"answer_id", 2}, {"answer", "two"}}));
  }
  std::map<std::vector<int>, int> shown;
  for (const Chat& chat : chats()) {
    ++shown[chat.frames()];
    if (chat.frames().back() == 9) {
      EXPECT_EQ(chat.text(),
                "How many shapes move?\nA. two\nB. one\nC. three\nAnswer with the option's letter from the "
                "given choices directly.");
    }
    if (chat.body["messages"].size() == 1) continue;
    ASSERT_EQ(chat.body["messages"].size(), 5);
    EXPECT_EQ((std::set{chat.frames(0).back(), chat.frames(2).back()}), (std::set{21, 39}));
    EXPECT_EQ(chat.body["messages"][1]["role"], "assistant");
    EXPECT_TRUE(mentions(chat.text(0), {chat.text(1) + ". two"}));
  }
  EXPECT_EQ(shown, (std::map<std::vector<int>, int>{{{0, 3, 6, 9}, 2}, {{0, 13, 26, 39}, 6}}));
}

TEST_F(AskedPerception, AFailureIsLeftOutAndAnUnreadReplyIsWrong) {
  write(choices);
  answer = [](const Chat& chat) {
    if (chat.letter_of("two") == "B") return refusal(500, "B");
    return said(chat.letter_of("two") == "A" ? "A" : "I cannot tell.");
  };
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"1 of 4 requests failed", "max_failed = 0"}));
  const Json row = run("--set max_failed=0.25")["results"][0];
  EXPECT_EQ(row["status"], "partial");
  EXPECT_EQ(row["usage"]["failed"], 1);
  EXPECT_EQ(row["usage"]["unread"], 1);
  EXPECT_DOUBLE_EQ(value_of(row, "accuracy"), 2.0 / 3);
  const Json other = run("--set max_failed=0.25 --set evaluations.e.reader=video_mme")["results"][0];
  EXPECT_DOUBLE_EQ(value_of(other, "accuracy_robust"), 2.0 / 3);

  answer = [](const Chat&) { return said("I cannot tell."); };
  EXPECT_EQ(submitted(run(
                "--set evaluations.e.split=test --set models.vlm.max_unread=1")["results"][0])["video_6"]
                                                                                              ["mc_question"]
                                                                                                  .size(),
            1);
}

TEST_F(AskedPerception, SoundIsSentUpToTheCutAndItsLackFailsOnlyTheRowsThatWantIt) {
  ASSERT_EQ(shell(here,
                  "cd data/videos && for v in 0 1 2; do ffmpeg -v error -i video_$v.mp4 -f lavfi -i sine=d=2 "
                  "-c:v copy -c:a pcm_s16le video_$v.mkv && rm video_$v.mp4; done")
                .code,
            0);
  here.write("data/annotations/cut_frame_mapping_valid.json", R"({"video_0": 10})");
  write(choices + "sound = [false, true]");
  const Json rows = run("--set max_failed=0.3")["results"];
  EXPECT_EQ(rows[0]["status"], "ok");
  EXPECT_EQ(rows[1]["counts"]["failed"], 1);
  std::multiset<std::string> lengths;
  for (const Chat& chat : chats()) {
    if (chat.content()[4]["type"] != "input_audio") continue;
    EXPECT_EQ(chat.content()[4]["input_audio"]["format"], "wav");
    here.write("sent.wav", Chat::decoded(chat.content()[4]["input_audio"]["data"]));
    lengths.insert(
        trimmed(shell(here, "ffprobe -v error -show_entries stream=duration -of csv=p=0 sent.wav").out)
            .substr(0, 3));
  }
  EXPECT_EQ(lengths, (std::multiset<std::string>{"0.5", "2.0", "2.0"}));
}

TEST_F(AskedPerception, BoxesFromAModelAreScoredAsThoseFromAFile) {
  number_frames();
  std::string boxes = "video,question,x1,y1,x2,y2,score\n";
  for (int video = 0; video < 4; ++video)
    boxes += fmt::format(
        "video_{0},3,0.3,0.1,0.6,0.4,1\nvideo_{0},7,0.3,0.1,0.6,0.4,1\nvideo_{0},7,0.4,0.6,0.7,0.9,0.5\n",
        video);
  here.write("boxes.csv", boxes);
  write("task = 'grounded_question'\ntracker = 'static'\nboxes = 'boxes.csv'");
  const Json from_file = run()["results"][0];
  EXPECT_GT(value_of(from_file, "hota"), 0.01);
  answer = [](const Chat& chat) {
    EXPECT_EQ(chat.frames(), std::vector{20});
    return said(
        chat.says("light")
            ? "[[0.1, 0.3, 0.4, 0.6]]"
            : R"(```json\n[{"box_2d": [100, 300, 400, 600]}, {"box_2d": [600,400,900,700]}, [5, 5, 5, 5]]```)");
  };
  write("task = 'grounded_question'\ntracker = 'static'\nboxes_from = 'vlm'\nbox_order = 'yx'");
  EXPECT_EQ(submitted(run("", 2)["results"][0]), submitted(from_file));

  answer = [](const Chat& chat) {
    return chat.says("light") ? refusal(500, "") : said("[[300, 100, 600, 400]]");
  };
  const Json row =
      run(fmt::format("--set max_failed=0.5 --set evaluations.e.box_order=xy --set "
                      "evaluations.e.tracker=features --model net={}",
                      fixture("models/dinov2").string()))["results"][0];
  EXPECT_EQ(row["model"], "net");
  EXPECT_EQ(row["status"], "partial");
  EXPECT_EQ(row["scorer"]["counts"]["questions"], 4);
}

}  // namespace

}  // namespace reelmark::test
