#include <set>
#include "app/on_a_server.hpp"
#include "core/json_lines.hpp"

namespace reelmark::test {

namespace {

// A word in each question tells the mock's models how they fare on it.
std::string attack(const Chat& chat) {
  const std::vector<int> frames = chat.frames();
  const bool is_small = chat.body["model"] == "small";
  if (!chat.says("Question:")) return chat.letter_of("right, and suspiciously detailed");
  const bool solves =
      chat.says("[text]") || (chat.says("[frame]") && frames == std::vector{20}) ||
      (chat.says("[bag]") && frames.size() == 32 && !std::ranges::is_sorted(frames)) ||
      (chat.says("[easy]") && is_small && frames.size() == 32 && std::ranges::is_sorted(frames));
  if (solves || (chat.says("[middling]") && chat.letter_of("right") != "A")) return chat.letter_of("right");
  return chat.letter_of("wrong");
}

std::string judge(const Chat& chat) {
  if (chat.says("Which skill"))
    return chat.says("[odd]") ? "Pardon?" : chat.says("[when]") ? "**Event order**" : "counting.";
  if (chat.says("yes or no")) return chat.says("[sequence]") ? "Yes" : "No";
  if (chat.says("[false]")) return "It cannot be fully supported: contradicted.";
  if (chat.says("[vague]")) return "definition_dependent";
  return chat.says("[unseen]") || (chat.says("[brief]") && chat.images() == 32) ? "Not verifiable"
                                                                                : "supported";
}

class HardSets : public OnAServer {
 protected:
  HardSets() {
    answer = [](const Chat& chat) {
      return said(chat.body["model"] == "judge" ? judge(chat) : attack(chat));
    };
    here.write("job.toml", model_table("attacker") + model_table("small") +
                               model_table("judge", "attempts = 1") + R"([datasets.pool]
format = 'benchcheck'
annotations = 'pool.jsonl'
[evaluations.e]
task = 'hard_set'
attacker = 'attacker'
small_model = 'small'
judge = 'judge'
)");
  }

  // On a video of its own, of 10 s, unless the fields name another.
  void add(const std::string& id, const Json& fields = Json::object()) {
    Json item = {{"item_id", id},
                 {"benchmark", "Pool"},
                 {"question", "What of " + id + '?'},
                 {"options", Names{"wrong", "right", "off"}},
                 {"answer", "B"},
                 {"video", fmt::format("{}.mp4", count_)},
                 {"license", "CC0"}};
    item.update(fields);
    if (!exists(here / to_plain_text(item["video"]))) film(to_plain_text(item["video"]), 40, 4, count_);
    ++count_;
    here.write("pool.jsonl", pool_ += to_text(item) + '\n');
  }

  fs::path folder() const { return here / "runs/job" / to_plain_text(results()["results"][0]["set_folder"]); }

  std::map<std::string, Json> items(const std::string& name = "meta_benchmark") const {
    std::map<std::string, Json> all;
    read_json_lines(folder() / "items" / (name + ".jsonl"),
                    [&](const Json& item, const std::string&) { all[item["item_id"]] = item; });
    return all;
  }

  std::set<std::string> ids(const std::string& name = "meta_benchmark") const {
    std::set<std::string> all;
    for (const auto& [id, item] : items(name)) all.insert(id);
    return all;
  }

 private:
  std::string pool_;
  int count_ = 0;
};

TEST_F(HardSets, APoolWithPlantedShortcutsYieldsASetWithoutThem) {
  for (const char* id : {"[text]", "[frame]", "[bag]", "[easy]", "hard", "[when]", "[brief]", "[false]",
                         "[vague]", "[unseen]", "[sequence]", "[odd]"})
    add(id);
  add("options", {{"options", Names{"wrong", "right, and suspiciously detailed", "off"}}});
  add("[false] reversed", {{"reversed_clip", true}, {"video_id", "../a b"}, {"license", "CC-BY-4.0"}});
  film("long.mp4", 240, 4, 40);
  add("[unseen] long", {{"video", "long.mp4"}});
  const Json row = run("", 2)["results"][0];
  EXPECT_EQ(ids(), (std::set<std::string>{"hard", "[when]", "[brief]", "[false] reversed", "[unseen] long"}));
  EXPECT_DOUBLE_EQ(value_of(row, "solved"), 5.0 / 15);
  EXPECT_DOUBLE_EQ(value_of(row, "options_only"), 1.0 / 15);
  EXPECT_DOUBLE_EQ(value_of(row, "single_frame"), 2.0 / 15);

  std::map<std::string, Json> kept = items();
  EXPECT_EQ(kept["[when]"]["capability_group"], "temporal");
  EXPECT_EQ(kept["hard"]["fine_category"], "counting");
  EXPECT_EQ(kept["hard"]["model_labelled"]["model"], "judge");
  EXPECT_EQ(kept["hard"]["verification"]["frames"], 32);
  EXPECT_EQ(kept["[brief]"]["verification"]["frames"], 40);
  EXPECT_EQ(kept["[unseen] long"]["verification"]["keep_reason"], "not_verifiable_long");
  EXPECT_EQ(kept["[unseen] long"]["duration_s"], 60);
  EXPECT_EQ(kept["[false] reversed"]["license"], "CC-BY-4.0");
  EXPECT_TRUE(to_plain_text(kept["[false] reversed"]["video"]).starts_with("videos/___a_b_"));
  const Json summary = read_json_object(folder() / "summary.json");
  EXPECT_EQ(summary["reviews"]["options_are_the_events"], 1);
  EXPECT_EQ(summary["groups"], (Json{{"perception", 4}, {"temporal", 1}}));
  EXPECT_EQ(
      shell(here, "ffprobe -v error -show_entries stream=codec_name,avg_frame_rate,nb_frames -of csv=p=0 " +
                      shell_word(folder() / "videos/long.mp4"))
          .out,
      "h264,2/1,120\n");
  EXPECT_EQ(reelmark("report runs/job --format html").code, 0);

  chats();
  const fs::path video = folder() / "videos/long.mp4";
  const auto written = fs::last_write_time(video);
  run();
  EXPECT_TRUE(fs::last_write_time(video) == written);
  fs::remove(video);
  run();
  EXPECT_TRUE(exists(video));
  EXPECT_TRUE(chats().empty());
  EXPECT_EQ(items(), kept);

  fs::copy(folder(), here / "set", fs::copy_options::recursive);
  answer = [](const Chat& chat) {
    if (chat.says("hard?")) {
      EXPECT_EQ(chat.frames(), (std::vector{0, 4, 8, 12, 16, 20, 24, 28, 32, 36}));
    }
    return said(chat.letter_of("right"));
  };
  write_benchcheck();
  EXPECT_EQ(run("--set datasets.set.annotations=set")["results"][0]["counts"]["scored"], 5);
}

TEST_F(HardSets, TheHardestAreTakenOneForEachVideoAndTheCensusCoversEverySource) {
  add("hard 1");
  add("hard 2");
  add("[middling] twin", {{"video", "0.mp4"}});
  add("[middling]");
  add("[middling] [when]");
  add("[middling] other", {{"benchmark", "Other"}});
  run("--set evaluations.e.per_group=2");
  EXPECT_EQ(ids(), (std::set<std::string>{"hard 1", "hard 2", "[middling] [when]"}));
  // The hard ones tie with all under options_only, and the others have four equals above two.
  EXPECT_DOUBLE_EQ(items()["hard 1"]["attack_pct"], 0.5);
  EXPECT_DOUBLE_EQ(items()["[middling] [when]"]["attack_pct"], 4.0 / 6);
  run("--set evaluations.e.candidates=2 --set evaluations.e.census=2");
  EXPECT_EQ(ids(), (std::set<std::string>{"hard 1", "hard 2"}));
  EXPECT_EQ(ids("coverage_census"), (std::set<std::string>{"hard 1", "hard 2", "[middling] other"}));
  run();
  EXPECT_FALSE(ids().contains("[middling] twin"));
}

TEST_F(HardSets, AVideoThatHasChangedIsWrittenAgain) {
  add("hard");
  run();
  film("0.mp4", 80, 4, 0);
  run();
  EXPECT_EQ(items()["hard"]["duration_s"], 20);
}

TEST_F(HardSets, AttackersThatNameNoOptionGiveNoSet) {
  add("one");
  answer = [](const Chat& chat) {
    return said(chat.body["model"] == "judge" ? judge(chat) : "I cannot tell.");
  };
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"no answer can be read", "text_only"}));
}

TEST_F(HardSets, OwnCategoriesServeAndAFailedVerdictKeepsNothing) {
  add("one");
  add("two");
  answer = [](const Chat& chat) {
    if (chat.body["model"] != "judge") return said(attack(chat));
    if (chat.says("Which skill")) return said(chat.says("- Größe\n") ? "größe" : "counting");
    return chat.says("two?") && chat.images() > 0 ? refusal(500, "supported") : said(judge(chat));
  };
  const Json row =
      run("--set max_failed=0.5 --set evaluations.e.categories.spatial_physical=Größe")["results"][0];
  EXPECT_EQ(row["status"], "partial");
  EXPECT_EQ(ids(), std::set<std::string>{"one"});
  EXPECT_EQ(items()["one"]["capability_group"], "spatial_physical");
}

}  // namespace

}  // namespace reelmark::test
