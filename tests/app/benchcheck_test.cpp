#include "app/on_a_server.hpp"
#include "core/json_lines.hpp"

namespace reelmark::test {

namespace {

using BenchCheck = OnAServer;

TEST_F(BenchCheck, TheShippedJobRunsOnTwoRanksAndDecodesOnceForAllModels) {
  write_items(6);
  here.write("job.toml", fmt::format("include = '{}'", (source_folder() / "jobs/benchcheck.toml").string()));
  const std::string flags =
      fmt::format(" job.toml --model 'one={0}/v1#org/one' --model two={0}", server.url());
  const auto launch = [&](const std::string& action, int ranks) {
    const Finished finished = shell(here, "REELMARK_DATA=data " + command(action + flags, ranks));
    EXPECT_EQ(finished.code, 0) << finished.log;
    return finished.out;
  };
  const Json planned = Json::parse(launch("check --json", 2))["requests"];
  EXPECT_EQ(planned[0]["requests"], 30);
  EXPECT_EQ(planned[0]["images"], 60);
  EXPECT_TRUE(chats().empty());

  EXPECT_TRUE(
      mentions(launch("run", 2), {"video", "blind", "gain", "temporal", "chance", "33.3", "3000 + 60"}));
  const std::vector<Chat> seen = chats();
  EXPECT_EQ(seen.size(), 2 * planned[0]["to_send"].get<std::size_t>());
  EXPECT_EQ(results()["work"]["videos_decoded"], 3);
  EXPECT_EQ(results()["work"]["prompt_tokens"], 100 * seen.size());
  for (const Chat& chat : seen) {
    EXPECT_TRUE(chat.head.starts_with("POST /v1/chat/completions "));
    EXPECT_TRUE(chat.body["model"] == "org/one" || chat.body["model"] == "two");
    EXPECT_EQ(chat.body["max_tokens"], 16);
    EXPECT_EQ(chat.frames(),
              chat.says("NO frames") ? std::vector<int>() : std::vector({0, 2, 4, 6, 8, 10, 12, 14, 16, 18}));
  }
  const Json row = results()["results"][0];
  EXPECT_EQ(row["status"], "ok");
  EXPECT_EQ(value_of(row, "video"), 1);
  EXPECT_LT(value_of(row, "blind"), 0.7);
  EXPECT_DOUBLE_EQ(value_of(row, "gain"), 1 - value_of(row, "blind"));
  EXPECT_EQ(row["breakdowns"]["benchmark"][1]["count"], 4);
  EXPECT_EQ(row["breakdowns"]["duration"][0]["name"], "under 15 s");
  EXPECT_TRUE(to_plain_text(row["blind_file"]).ends_with("/one__blind.jsonl"));
  const Json scored = Json::parse(
      reelmark(fmt::format("score benchcheck --json --truth data/benchcheck/items/* --predictions "
                           "runs/job/{} --blind runs/job/{}",
                           to_plain_text(row["submission_file"]), to_plain_text(row["blind_file"])))
          .out);
  EXPECT_EQ(scored["metrics"]["gain"], row["metrics"]["gain"]);
  EXPECT_TRUE(mentions(reelmark("report runs/job --leaderboards").out,
                       {"| gain | perception | temporal | n | chance |", "| 6 | 33.3 |"}));
  EXPECT_TRUE(mentions(reelmark("compare runs/job --base-model one --new-model two").out, {"0 regressions"}));

  launch("run --set evaluations.benchcheck.reader=reasoning", 1);
  EXPECT_EQ(chats().size(), 2 * 8) << "without revisions, a few are asked again";
  EXPECT_EQ(results()["results"][0]["metrics"], row["metrics"]);
  EXPECT_EQ(Json::parse(launch("check --json", 1))["requests"][0]["to_send"], 0);
  launch("run --set models.two.revision=2", 1);
  EXPECT_EQ(chats().size(), seen.size() / 2 + 8);
}

TEST_F(BenchCheck, ThePromptsAreTheReferences) {
  const Json expected = read_json_object(fixture("golden/benchcheck/expected.json"));
  here.write("data/benchcheck/items/meta_benchmark.jsonl",
             read_bytes(fixture("golden/benchcheck/items.jsonl")));
  read_json_lines(fixture("golden/benchcheck/items.jsonl"), [&](const Json& item, const std::string&) {
    film("data/benchcheck/" + to_plain_text(item["video"]), 8, 1, 0);
  });
  write_benchcheck("", "");
  run();
  Names texts;
  for (const Chat& chat : chats()) texts.push_back(chat.text());
  for (const Json& prompts : expected["prompts"]) {
    for (const char* key : {"video_8_frames", "blind_first_permutation"})
      EXPECT_EQ(std::ranges::count(texts, to_plain_text(prompts[key])), 1) << prompts[key];
  }
}

TEST_F(BenchCheck, BadVideosAreNamedAndTheirItemsLeftOut) {
  write_items(6);
  write_benchcheck();
  fs::remove(here / "data/benchcheck/videos/v0.mp4");
  here.write("data/benchcheck/videos/v1.mp4", "not a video");
  const Finished strict = reelmark("run job.toml");
  EXPECT_EQ(strict.code, 1);
  EXPECT_TRUE(mentions(strict.log, {"v0.mp4", "v1.mp4"}));
  const Json row = run("--set max_failed=0.7")["results"][0];
  EXPECT_EQ(row["status"], "partial");
  EXPECT_EQ(row["counts"], (Json{{"listed", 6}, {"failed", 4}, {"scored", 2}}));
  EXPECT_EQ(value_of(row, "video"), 1);
  EXPECT_EQ(chats().size(), 2);
}

TEST_F(BenchCheck, ModelsOfTheWrongKindAreNamed) {
  write_items(2);
  write_benchcheck("", "models = 'net'\n[models.net]\nweights = 'absent.pth'");
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"needs a model with an endpoint, which net lacks"}));
  write_benchcheck("", "[models.net]\nweights = 'absent.pth'");
  EXPECT_EQ(run()["results"].size(), 1);
  EXPECT_TRUE(mentions(
      reelmark("run job.toml --set models.twin.revision=one --model 'twin=" + server.url() + "/other#vlm'")
          .log,
      {"would share their replies"}));
  EXPECT_TRUE(mentions(reelmark("run job.toml --model 'keyed=" + server.url() + "/v1?key=secret'").log,
                       {"holds a key"}));
  write_benchcheck("weights = 'x'");
  EXPECT_EQ(reelmark("run job.toml").code, 2);
}

// As the first release of their format saved them.
TEST_F(BenchCheck, TheFirstSavedRepliesAreFoundAndLaterOnesRefused) {
  fs::copy(fixture("formats/replies-1"), here.path(), fs::copy_options::recursive);
  revision = "revision = 'seen-00000000'";
  write_benchcheck("", "");
  EXPECT_EQ(value_of(run()["results"][0], "video"), 1);
  EXPECT_TRUE(chats().empty());
  ASSERT_EQ(shell(here, R"(sed -i 's/"format":1/"format":3/' cache/replies/*/*.jsonl)").code, 0);
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {".jsonl: has format 3"}));
}

// llama.cpp's, with SmolVLM.
class RealServer : public Program {
 protected:
  void SetUp() override {
    if (!environment("REELMARK_TEST_LLAMA")) GTEST_SKIP() << "needs the server of tools/with-llama";
  }
};

TEST_F(RealServer, TellsColoursFromTheFramesAndRefusesAWrongKey) {
  std::string items;
  for (const auto& [answer, colour] : {std::pair(0, std::array{81.0, 90.0, 240.0}), {1, {41, 240, 110}}}) {
    const std::string video = fmt::format("{}.mp4", answer);
    write_video(here / video, {.height = 64, .width = 64}, 2, 2, [&](int, int, int) { return colour; });
    items += to_text({{"item_id", video},
                      {"video", video},
                      {"question", "What colour is the image?"},
                      {"options", Names{"red", "blue"}},
                      {"answer_idx", answer}}) +
             '\n';
  }
  here.write("items.jsonl", items);
  // Asked for a letter, so small a model always names the last.
  here.write("job.toml", R"x(models.smol.extra_body.grammar = 'root ::= " The image is " ("red" | "blue")'
models.smol.endpoint = '${REELMARK_TEST_LLAMA}'
models.smol.api_key_env = 'REELMARK_TEST_LLAMA_KEY'
datasets.colours = {format = 'benchcheck', annotations = 'items.jsonl'}
evaluations.e = {task = 'benchcheck', blind = false, frames = 1})x");
  const Finished wrong = shell(here, "REELMARK_TEST_LLAMA_KEY=another " + command("run job.toml"));
  EXPECT_EQ(wrong.code, 2);
  EXPECT_TRUE(mentions(wrong.log, {"HTTP 401", "Invalid API Key"}));
  const Json row = run()["results"][0];
  EXPECT_EQ(value_of(row, "video"), 1)
      << read_text(here / "runs/job" / to_plain_text(row["submission_file"]));
  EXPECT_GT(row["usage"]["prompt_tokens"], 100);

  here.write("items.jsonl", to_text({{"item_id", "long"},
                                     {"video", "0.mp4"},
                                     {"question", fmt::format("{}", fmt::join(Names(3000, "why"), " "))},
                                     {"options", Names{"red", "blue"}},
                                     {"answer_idx", 0}}));
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"no request was answered", "context size"}));
}

}  // namespace

}  // namespace reelmark::test
