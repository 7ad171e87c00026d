// Requests that fail, and replies that hold no answer.
#include <atomic>
#include "app/on_a_server.hpp"
#include "core/threads.hpp"

namespace reelmark::test {
namespace {

class Unanswered : public OnAServer {
 protected:
  Json only_row() const { return results()["results"][0]; }

  const std::function<std::string(const Chat&)> usual = answer;
};

TEST_F(Unanswered, MoreFailedRequestsThanMaxFailedFailTheRow) {
  write_items(4);
  write_benchcheck("attempts = 1");
  answer = [&](const Chat& chat) {
    return chat.letter_of("right") == "A" ? said("A") : refusal(500, "busy");
  };
  for (const char* limit : {"", "--set max_failed=0.4"}) {
    const Finished finished = reelmark(std::string("run job.toml ") + limit);
    EXPECT_EQ(finished.code, 1);
    EXPECT_TRUE(mentions(finished.log, {"2 of 4 requests failed", "max_failed", "HTTP 500 busy"}));
    EXPECT_TRUE(only_row()["metrics"].empty());
  }
  EXPECT_TRUE(mentions(reelmark("run job.toml --set max_failed=0.5").out, {"partial", "2 failed"}));

  // Each of these is within the bound, but not the two together.
  here.write("data/benchcheck/videos/v1.mp4", "not a video");
  EXPECT_TRUE(
      mentions(reelmark("run job.toml --set max_failed=0.5").log, {"3 of 4 items could not be asked"}));
}

TEST_F(Unanswered, BlindRequestsHaveTheirOwnBound) {
  write_items(2);
  write_benchcheck("attempts = 1", "");
  answer = [&](const Chat& chat) {
    return chat.images() == 0 && chat.says("Question 1?") ? refusal(500, "") : usual(chat);
  };
  EXPECT_TRUE(mentions(reelmark("run job.toml --set max_failed=0.45").log, {"4 of 8 blind requests failed"}));
}

TEST_F(Unanswered, RepliesThatCannotBeReadStopTheAskingEarly) {
  write_items(40);
  write_benchcheck("concurrency = 2");
  answer = [](const Chat& chat) { return said('(' + chat.letter_of("right") + ")."); };
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"no answer can be read", R"(reader = "reasoning")"}));
  const std::size_t paid = chats().size();
  EXPECT_LE(paid, 22);

  EXPECT_EQ(value_of(run("--set evaluations.e.reader=reasoning")["results"][0], "video"), 1);
  EXPECT_EQ(chats().size(), 40 - paid);
  const Json official = run("--set evaluations.e.reader=benchcheck")["results"][0];
  EXPECT_EQ(value_of(official, "video"), 0);
  EXPECT_EQ(value_of(official, "video_robust"), 1);
}

TEST_F(Unanswered, AModelThatThinksFirstNeedsReasoningAndNoMore) {
  write_items(3);
  write_benchcheck();
  answer = [](const Chat& chat) {
    if (chat.body.contains("max_tokens")) return completion("<think>The answer is A, or", "length");
    return said("<think>The answer is A, or not.</think>" + chat.letter_of("right"));
  };
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"reasoning = true"}));
  chats();
  const Json row = run("--set models.vlm.reasoning=true")["results"][0];
  EXPECT_EQ(value_of(row, "video"), 1);
  EXPECT_EQ(row["settings"]["reader"], "reasoning");
  const Json body = chats().at(0).body;
  EXPECT_EQ(body.value("temperature", -1), 0);
  EXPECT_TRUE(body.contains("seed"));

  // The chat template has opened the tag, and the thoughts never end.
  answer = [](const Chat&) { return completion("Perhaps the answer is A. But", "length"); };
  EXPECT_TRUE(mentions(reelmark("run job.toml --set models.vlm.reasoning=true --cache other").log,
                       {"no answer can be read in 3", "raise the model's max_tokens"}));
}

TEST_F(Unanswered, AServerThatRefusesATemperatureOrASeedIsAskedWithout) {
  write_items(3);
  write_benchcheck("reasoning = true\nconcurrency = 1");
  for (const auto& [refused, kept, reason] :
       {std::tuple("temperature", "seed",
                   "Unsupported value: 'temperature' does not support 0 with this model."),
        {"seed", "temperature",
         R"(Invalid JSON payload received. Unknown name "seed": Cannot find field.)"}}) {
    answer = [&](const Chat& chat) {
      return chat.body.contains(refused) ? refusal(400, reason) : usual(chat);
    };
    EXPECT_EQ(value_of(run(fmt::format("--cache {}", refused))["results"][0], "video"), 1);
    const std::vector<Chat> seen = chats();
    EXPECT_EQ(seen.size(), 4);
    EXPECT_TRUE(seen.back().body.contains(kept));
  }
}

TEST_F(Unanswered, AnEmptyNullOrCutOffReplyIsAskedAgainOnTheNextRun) {
  write_items(12);
  write_benchcheck();
  answer = [&](const Chat& chat) {
    if (chat.says("Question 0?")) return said(" \n");
    if (chat.says("Question 1?")) return completion(nullptr, "stop");
    if (chat.says("Question 2?")) return completion("Let me look at the", "length");
    return chat.says("Question 3?") ? completion("A. It is the", "length") : usual(chat);
  };
  EXPECT_EQ(value_of(run()["results"][0], "video"), 0.75);
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"vlm (3 unread)"}));
  chats();
  answer = usual;
  for (const std::size_t asked : {3, 0}) {
    EXPECT_EQ(value_of(run()["results"][0], "video"), 1);
    EXPECT_EQ(chats().size(), asked);
  }
}

TEST_F(Unanswered, VoidRepliesThatComeAgainDoNotStopTheAsking) {
  write_items(100);
  write_benchcheck("attempts = 1\nconcurrency = 1");
  bool refuses_the_last = true;
  answer = [&](const Chat& chat) {
    for (int item = 0; item < 88; item += 4) {
      if (chat.says(fmt::format("Question {}?", item))) return said("");
    }
    return refuses_the_last && chat.says("Question 99?") ? refusal(500, "busy") : usual(chat);
  };
  EXPECT_EQ(reelmark("run job.toml").code, 1);
  refuses_the_last = false;
  EXPECT_EQ(value_of(run()["results"][0], "video"), 0.78);
}

TEST_F(Unanswered, AFilteredReplyIsWrongAndShownAsFiltered) {
  write_items(4);
  write_benchcheck();
  answer = [&](const Chat& chat) {
    if (chat.says("Question 0?")) return completion("A", "content_filter");
    if (chat.says("Question 1?"))
      return MockServer::reply(
          400, "", R"({"error": {"message": "The response was filtered", "code": "content_filter"}})");
    if (chat.says("Question 2?"))
      return MockServer::reply(200, "",
                               R"({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})");
    return usual(chat);
  };
  for (const std::size_t asked : {4, 0}) {
    EXPECT_TRUE(mentions(reelmark("run job.toml").out, {"3 filtered"}));
    EXPECT_EQ(chats().size(), asked);
    EXPECT_EQ(only_row()["status"], "ok");
    EXPECT_EQ(value_of(only_row(), "video"), 0.25);
    EXPECT_EQ(only_row()["scorer"]["counts"]["filtered_replies"], 3);
  }
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"vlm (3 filtered)"}));
}

TEST_F(Unanswered, AReplyWithARepeatedKeyIsAFailedRequest) {
  write_items(1);
  write_benchcheck("attempts = 1");
  answer = [](const Chat&) {
    return MockServer::reply(200, "", R"({"choices": [{"message": {"content": "A", "content": "B"}}]})");
  };
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"the reply", "content"}));
}

TEST_F(Unanswered, AGatewaysTimeoutHalvesNothing) {
  write_items(1);
  write_benchcheck("attempts = 2");
  answer = [&](const Chat& chat) {
    return chat.images() > 8 ? refusal(504, "The server took too long to respond") : usual(chat);
  };
  EXPECT_EQ(reelmark("run job.toml").code, 1);
  for (const Chat& chat : chats()) EXPECT_EQ(chat.images(), 10);
}

TEST_F(Unanswered, AReplyToFewerFramesServesOnlyWhileAllAreRefused) {
  write_items(1);
  write_benchcheck();
  answer = [](const Chat& chat) { return chat.images() > 8 ? MockServer::reply(413) : said("B"); };
  for (const std::size_t asked : {2, 1}) {
    EXPECT_EQ(run()["results"][0]["usage"]["halved"], 1);
    EXPECT_EQ(chats().size(), asked);
  }
  answer = usual;
  for (const std::size_t asked : {1, 0}) {
    EXPECT_EQ(value_of(run()["results"][0], "video"), 1);
    EXPECT_EQ(only_row()["usage"]["halved"], 0);
    EXPECT_EQ(chats().size(), asked);
  }
}

TEST_F(Unanswered, EachWayOfAskingForAWaitIsHonouredAndLogged) {
  write_items(1);
  write_benchcheck();
  const Names responses = {
      refusal(429, "slow down", "Retry-After-Ms: 400\r\n"),
      MockServer::reply(429, "",
                        R"([{"error": {"code": 429, "message": "quota", "status": "RESOURCE_EXHAUSTED",
          "details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.7s"}]}}])"),
      refusal(409, "conflict"), said("A")};
  const Stopwatch clock;
  std::vector<double> times;
  answer = [&](const Chat&) {
    times.push_back(clock.seconds());
    return responses.at(times.size() - 1);
  };
  EXPECT_TRUE(mentions(reelmark("run job.toml").log,
                       {"again in 0.4 s after HTTP 429 slow down", "again in 0.7 s after HTTP 429 quota",
                        "after HTTP 409 conflict"}));
  ASSERT_EQ(times.size(), 4);
  EXPECT_GE(times[1] - times[0], 0.4);
  EXPECT_GE(times[2] - times[1], 0.7);
}

TEST_F(Unanswered, ARateLimitUsesUpNoAttemptsButHasAnEnd) {
  write_items(1);
  write_benchcheck("attempts = 1");
  std::atomic<int> refusals = 4;
  answer = [&](const Chat& chat) { return refusals-- > 0 ? refusal(429, "quota") : usual(chat); };
  EXPECT_EQ(reelmark("run job.toml").code, 0);
  refusals = 1000;
  EXPECT_TRUE(mentions(reelmark("run job.toml --cache other --set models.vlm.timeout_seconds=0.5 --set "
                                "models.vlm.backoff_seconds=0")
                           .log,
                       {"the rate limit has let nothing through"}));
}

TEST_F(Unanswered, AServerThatNeverAnswersIsGivenUpSoon) {
  write_items(24);
  write_benchcheck("timeout_seconds = 0.3");
  std::atomic<int> held = 0;
  std::atomic<bool> is_over = false;
  answer = [&](const Chat&) {
    ++held;
    is_over.wait(false);
    --held;
    return std::string();
  };
  const Finished finished = reelmark("run job.toml");
  is_over = true;
  is_over.notify_all();
  while (held > 0) std::this_thread::yield();
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"has answered nothing", "timeout_seconds"}));
  EXPECT_LE(chats().size(), 30) << "of the 144 attempts that the requests have";
}

}  // namespace
}  // namespace reelmark::test
