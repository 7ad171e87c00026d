// Whose the saved replies are, and how long they last.
#include <atomic>
#include "app/on_a_server.hpp"

namespace reelmark::test {
namespace {

class SavedReplies : public OnAServer {
 protected:
  SavedReplies() {
    revision = "";
    write_items(12);
    write_benchcheck();
  }

  double video_score(const std::string& arguments = "", int ranks = 1) {
    chats();
    return value_of(run(arguments, ranks)["results"][0], "video");
  }
  std::string derived() const { return results()["results"][0]["served"]["revision"]; }

  const std::function<std::string(const Chat&)> right = answer;
  const std::function<std::string(const Chat&)> wrong = [](const Chat& chat) {
    return said(chat.letter_of("wrong"));
  };
};

TEST_F(SavedReplies, AnotherModelUnderTheSameNameGetsItsOwnScoreAndTheFirstKeepsItsReplies) {
  EXPECT_EQ(video_score(), 1);
  const Json first = results()["results"][0];
  answer = wrong;
  EXPECT_EQ(video_score("", 2), 0);
  EXPECT_NE(results()["results"][0]["hashes"]["weights"], first["hashes"]["weights"]);
  answer = right;
  EXPECT_EQ(video_score(), 1);
  EXPECT_EQ(results()["work"]["requests_reused"], 4);
  EXPECT_EQ(results()["results"][0]["hashes"], first["hashes"]);
}

// Each of these models answers as the first does, so only what is known of its server sets it apart.
TEST_F(SavedReplies, AnotherAddressReportedModelOrListedPathIsAnotherModel) {
  const auto list = [&](const std::string& root) {
    listing = to_text(
        {{"data", Json::array({{{"id", "adapter"}, {"root", "/other"}}, {{"id", "vlm"}, {"root", root}}})}});
  };
  const auto expect_asked = [&](std::size_t count, const std::string& arguments = "") {
    video_score(arguments);
    EXPECT_EQ(chats().size(), count) << listing << arguments;
  };
  list("/step-1");
  expect_asked(12);
  expect_asked(8);
  list("/step-2");
  expect_asked(12);
  answer = [](const Chat& chat) { return completion(chat.letter_of("right"), "stop", "m-2025-06"); };
  expect_asked(12);
  const MockServer other([this](const std::string& request) { return serve(request); });
  expect_asked(12, "--set models.vlm.endpoint=" + other.url());
}

TEST_F(SavedReplies, WhereItCannotBeToldTheRunStopsAndNamesTheRevision) {
  video_score();
  const std::string name = derived();
  std::atomic<int> odd = -1;
  const std::function<std::string(const Chat&)> nearly_right = [&](const Chat& chat) {
    int none = -1;
    const int number = std::stoi(chat.text().substr(chat.text().find("Question: Question ") + 19));
    odd.compare_exchange_strong(none, number);
    return number == odd ? wrong(chat) : right(chat);
  };
  const std::function<std::string(const Chat&)> down = [](const Chat&) { return refusal(503, "down"); };
  for (const auto& [model, cause] :
       {std::pair(nearly_right, "1 of 8 differently"), {down, "HTTP 503 down"}}) {
    answer = model;
    const Finished finished = reelmark("run job.toml --set models.vlm.attempts=1");
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, {cause, "models.vlm.revision", name}));
  }
  EXPECT_EQ(video_score("--set models.vlm.revision=" + name), 1);
  EXPECT_TRUE(chats().empty());
}

TEST_F(SavedReplies, AModelThatSamplesIsStillRecognised) {
  write_benchcheck("reasoning = true");
  std::atomic<int> count = 0;
  answer = [&](const Chat& chat) {
    const int number = ++count;
    return said(fmt::format("<think>{}</think>{}", number,
                            chat.letter_of(number == 14 || number == 17 ? "wrong" : "right")));
  };
  video_score();
  const std::string name = derived();
  EXPECT_EQ(video_score(), 1);
  EXPECT_EQ(derived(), name);
}

TEST_F(SavedReplies, RunsOnSeparateQuestionsAddUp) {
  const fs::path items = "data/benchcheck/items/meta_benchmark.jsonl";
  const std::string all = read_text(here / items);
  const std::size_t cut = all.find(R"({"item_id":"i10")");
  for (const std::string& part : {all.substr(0, cut), all.substr(cut), all}) {
    here.write(items, part);
    video_score();
  }
  EXPECT_EQ(chats().size(), 8 + 2);
  EXPECT_EQ(video_score("--set models.vlm.revision=" + derived()), 1);
  EXPECT_TRUE(chats().empty());
}

TEST_F(SavedReplies, ThoseOfEachReleasedFormatAreCheckedAndKept) {
  for (const char* sample : {"formats/replies-1", "formats/replies-2"}) {
    for (const char* folder : {"data", "cache"}) fs::remove_all(here / folder);
    fs::copy(fixture("formats/replies-1/data"), here / "data", fs::copy_options::recursive);
    fs::copy(fixture(sample) / "cache", here / "cache", fs::copy_options::recursive);
    // The second has a revision, since its address is gone.
    revision = sample == std::string("formats/replies-2") ? "revision = 'one'" : "";
    write_benchcheck("", "");
    answer = [](const Chat&) { return said("B"); };
    EXPECT_EQ(video_score(), 1);
    EXPECT_EQ(derived(), revision.empty() ? "seen-00000000" : "one");
    EXPECT_EQ(chats().size(), revision.empty() ? 3 : 0);
  }
}

TEST_F(SavedReplies, PruneKeepsThemUnlessItIsTold) {
  run();
  for (const char* rule : {"--older-than 0s", "--max-size 0"}) {
    EXPECT_EQ(reelmark(fmt::format("cache prune --grace 0s {}", rule)).code, 0);
    EXPECT_EQ(shell(here, "cat cache/replies/*/*.jsonl | wc -l").out, "12\n");
    EXPECT_FALSE(files_in(here / "cache/identities", ".memo").empty());
  }
  EXPECT_EQ(reelmark("cache prune --grace 0s --older-than 0s --replies").code, 0);
  EXPECT_EQ(shell(here, "find cache/replies -type f").out, "");
}

}  // namespace
}  // namespace reelmark::test
