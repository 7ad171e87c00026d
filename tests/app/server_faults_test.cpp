#include <atomic>
#include <set>
#include "app/on_a_server.hpp"
#include "core/threads.hpp"
#include "data/perception_stand_in.hpp"

namespace reelmark::test {

namespace {

using namespace std::chrono_literals;

class ServerFaults : public OnAServer {
 protected:
  // Stops the job by `signal` while the server holds all but its first three requests, and then runs it
  // again.
  void expect_no_repeat(const std::string& signal, const std::string& arguments) {
    std::atomic<int> count = 0;
    std::atomic<bool> is_over = false;
    std::mutex mutex;
    std::set<std::string> answered;
    answer = [&](const Chat& chat) {
      const int number = is_over ? 0 : ++count;
      if (number == 5) here.write("held", "");
      while (number > 3 && !is_over && !exists(here / "go")) std::this_thread::sleep_for(10ms);
      if (number > 3 && signal == "KILL") return std::string();
      const std::scoped_lock lock(mutex);
      EXPECT_TRUE(answered.insert(to_text(chat.body)).second) << "asked again: " << chat.text();
      return said("A");
    };
    const std::string line =
        arguments + " --set models.vlm.concurrency=2 --out " + (here / "runs/job").string();
    shell(here, fmt::format(
                    "export REELMARK_DATA=data; {} & until [ -e held ] || ! kill -0 $!; do sleep 0.01; done; "
                    "pkill -{} -f '^[^ ]*reelmark run .*{}'; sleep 0.3; touch go; wait",
                    command(line, 2), signal, (here / "runs/job").string()));
    is_over = true;
    const std::size_t before = answered.size();
    EXPECT_EQ(before, signal == "KILL" ? 3 : 5);
    const Finished resumed = shell(here, "REELMARK_DATA=data " + command(line, 2));
    ASSERT_EQ(resumed.code, 0) << resumed.log;
    EXPECT_EQ(results()["work"]["requests_reused"], before);
    EXPECT_GT(results()["work"]["requests_answered"], 0);
    for (const Json finished = results(); const Json& row : finished["results"])
      EXPECT_EQ(row["status"], "ok");
  }

  void write_shipped(const std::string& name) const {
    here.write("job.toml", fmt::format("include = '{}'\n{}", (source_folder() / "jobs" / name).string(),
                                       model_table("vlm")));
  }
};

TEST_F(ServerFaults, AKilledBenchCheckRepeatsNoAnsweredRequest) {
  write_items(6);
  write_shipped("benchcheck.toml");
  expect_no_repeat("KILL", "run job.toml");
}

TEST_F(ServerFaults, AKilledPerceptionTestRepeatsNoAnsweredRequest) {
  PerceptionStandIn{.validation = 8, .frames = 10}.write(here / "data/perception_test");
  write_shipped("perception-test.toml");
  expect_no_repeat("KILL", "run job.toml --skip sounds");
}

TEST_F(ServerFaults, ASignalWaitsForTheRepliesOnTheirWay) {
  write_items(6);
  write_shipped("benchcheck.toml");
  expect_no_repeat("USR1", "run job.toml");
}

TEST_F(ServerFaults, PassingFaultsAreRetriedNoSoonerThanTheServerAsks) {
  write_items(1);
  write_benchcheck("timeout_seconds = 1\nattempts = 7");
  const Stopwatch clock;
  std::vector<double> times;
  answer = [&](const Chat& chat) {
    times.push_back(clock.seconds());
    const Names responses = {refusal(429, "slow down", "Retry-After: 1\r\n"),
                             refusal(503, "loading"),
                             "",
                             MockServer::reply(200, "", "<html>"),
                             MockServer::reply(200, "", R"({"error": "overloaded"})"),
                             said("C"),
                             said(chat.letter_of("right"))};
    const std::size_t number = times.size() - 1;
    if (number == 5) std::this_thread::sleep_for(2s);
    return responses.at(number);
  };
  EXPECT_EQ(value_of(run()["results"][0], "video"), 1);
  ASSERT_EQ(times.size(), 7);
  EXPECT_GE(times[1] - times[0], 1);
}

TEST_F(ServerFaults, ARequestThatIsTooLargeGetsHalfTheFrames) {
  write_items(1);
  film("data/benchcheck/videos/v0.mp4", 40, 4, 0);
  write_benchcheck("", "blind = false\nfps = 4");
  answer = [](const Chat& chat) {
    if (chat.images() > 20) return MockServer::reply(413);
    return chat.images() > 10 ? refusal(400, "At most 10 image(s) may be provided in one prompt.")
                              : said("A");
  };
  EXPECT_EQ(run()["results"][0]["usage"]["halved"], 1);
  const std::vector<Chat> seen = chats();
  ASSERT_EQ(seen.size(), 3);
  EXPECT_TRUE(seen[2].says("You are given 10 frame(s)"));
  EXPECT_EQ(seen[2].frames().front(), 0);
  EXPECT_EQ(seen[2].frames().back(), 39);

  answer = [](const Chat&) { return refusal(400, "This model's maximum context length is 10 tokens"); };
  EXPECT_EQ(reelmark("run job.toml --cache other").code, 1);
  EXPECT_EQ(chats().back().images(), 8);
}

TEST_F(ServerFaults, AFailedRequestIsCountedAndOnlyItIsAskedAgain) {
  write_items(4);
  write_benchcheck("attempts = 2");
  const auto usual = answer;
  answer = [&](const Chat& chat) {
    return chat.says("Question 1?") ? refusal(500, "The answer is B") : usual(chat);
  };
  const Json row = run("--set max_failed=0.25", 2)["results"][0];
  EXPECT_EQ(row["status"], "partial");
  EXPECT_EQ(row["counts"], (Json{{"listed", 4}, {"failed", 1}, {"scored", 3}}));
  EXPECT_EQ(value_of(row, "video"), 1);
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"vlm (partial)"}));
  EXPECT_EQ(chats().size(), 5);
  answer = usual;
  EXPECT_EQ(run()["results"][0]["status"], "ok");
  EXPECT_EQ(chats().size(), 1);
}

TEST_F(ServerFaults, AWrongKeyOrModelStopsTheRunAndTheKeyIsNeverWritten) {
  write_items(20);
  write_benchcheck("api_key_env = 'THE_KEY'\nconcurrency = 2");
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"api_key_env", "none of that name is set"}));
  const auto with_key = [&] {
    return shell(here, "THE_KEY=sk-0123456789 " +
                           command("run job.toml --set max_failed=0.1 --set models.vlm.max_unread=1", 2));
  };
  for (const auto& [status, reason] : {std::pair(401, "Incorrect API key provided: sk-0123456789"),
                                       {404, "The model `vlm` does not exist."}}) {
    answer = [status, reason](const Chat&) { return refusal(status, reason); };
    const Finished finished = with_key();
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, {std::string(reason).substr(0, 26)}));
    EXPECT_LE(chats().size(), 2);
    EXPECT_EQ(occurrences(finished.log, "sk-0"), 0);
  }
  answer = [](const Chat& chat) {
    return chat.says("Question 1?") ? refusal(422, chat.head) : said(chat.head);
  };
  const Finished echoed = with_key();
  EXPECT_EQ(echoed.code, 0);
  EXPECT_EQ(occurrences(echoed.log + echoed.out, "sk-0"), 0);
  EXPECT_TRUE(mentions(chats().at(0).head, {"Authorization: Bearer sk-0123456789"}));
  EXPECT_EQ(shell(here, "grep -rl sk-0 cache runs").out, "");
}

TEST_F(ServerFaults, TheBoundOnRequestsHoldsOverRanksAndAWaitIsNoStall) {
  write_items(12);
  write_benchcheck("concurrency = 3");
  std::mutex mutex;
  int in_flight = 0;
  int most = 0;
  answer = [&](const Chat& chat) {
    std::unique_lock lock(mutex);
    most = std::max(most, ++in_flight);
    lock.unlock();
    std::this_thread::sleep_for(chat.says("Question 0?") ? 5s : 300ms);
    lock.lock();
    --in_flight;
    return said("A");
  };
  EXPECT_EQ(run("--set stuck_seconds=3", 2)["results"][0]["status"], "ok");
  EXPECT_EQ(most, 3);
}

TEST_F(ServerFaults, SeveralServersShareAModelAndOneMayFail) {
  write_items(12);
  write_benchcheck("concurrency = 4");
  std::atomic<int> refused = 0;
  const MockServer broken(
      [&](const std::string&) { return refusal(502, fmt::format("down {}", ++refused)); });
  EXPECT_EQ(
      value_of(run(fmt::format("--set models.vlm.endpoint={},{}", broken.url(), server.url()))["results"][0],
               "video"),
      1);
  EXPECT_GT(refused, 0);
  EXPECT_EQ(chats().size(), 12);
  refused = 0;
  run("--set models.vlm.endpoint=" + broken.url());
  EXPECT_EQ(refused, 0) << "replies are not keyed on the address";
}

TEST_F(ServerFaults, AnOutageEndsTheAskingEarly) {
  write_items(60);
  write_benchcheck("attempts = 1\nconcurrency = 2");
  answer = [](const Chat&) { return refusal(503, "down"); };
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"no request was answered", "HTTP 503 down"}));
  EXPECT_LT(chats().size(), 45);
}

TEST_F(ServerFaults, RequestsThatAlwaysFailAreNoOutage) {
  write_items(60);
  write_benchcheck("attempts = 1\nconcurrency = 1");
  answer = [](const Chat& chat) {
    return chat.images() > 0 && !chat.says("Question 59?") ? refusal(500, "failed to process image")
                                                           : said("A");
  };
  EXPECT_EQ(run("--set max_failed=1")["results"][0]["counts"]["scored"], 1);
}

TEST_F(ServerFaults, ServersOwnMessagesAreToldApart) {
  write_items(1);
  write_benchcheck();
  // The frames of the second request, or 0 if there must be none.
  const std::vector<std::pair<std::string, std::size_t>> cases = {
      {refusal(429, "You exceeded your current quota, please check your plan and billing details."), 10},
      {refusal(500, "Context size has been exceeded."), 10},
      {refusal(400, "max_tokens must be at least 1, got -1204."), 8},
      {refusal(400, "You set image=8 in `--limit-mm-per-prompt`, but passed 10 image items"), 8},
      {refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), 0},
      {MockServer::reply(429, "", R"({"error": {"code": "insufficient_quota"}})"), 0}};
  for (const auto& [response, frames] : cases) {
    fs::remove_all(here / "cache");
    bool is_first = true;
    answer = [&](const Chat&) { return std::exchange(is_first, false) ? response : said("A"); };
    EXPECT_EQ(reelmark("run job.toml").code, frames > 0 ? 0 : 2) << response;
    const std::vector<Chat> seen = chats();
    EXPECT_EQ(seen.size() > 1 ? seen[1].images() : 0, frames) << response;
  }
}

TEST_F(ServerFaults, AFatalErrorKeepsTheRepliesOnTheirWay) {
  write_items(2);
  write_benchcheck();
  answer = [](const Chat& chat) {
    std::this_thread::sleep_for(chat.says("Question 0?") ? 300ms : 2000ms);
    return chat.says("Question 0?") ? refusal(402, "pay") : said("A");
  };
  EXPECT_EQ(reelmark("run job.toml").code, 2);
  answer = [](const Chat&) { return said("A"); };
  EXPECT_EQ(run()["work"]["requests_reused"], 1);
}

TEST_F(ServerFaults, ATornOrDamagedReplyIsAskedAgain) {
  write_items(4);
  write_benchcheck();
  run();
  chats();
  ASSERT_EQ(
      shell(
          here,
          R"(sed -i '1s/"text":"./"text":"Z/' cache/replies/*/*.jsonl && truncate -s -9 cache/replies/*/*.jsonl)")
          .code,
      0);
  EXPECT_EQ(value_of(run()["results"][0], "video"), 1);
  EXPECT_EQ(chats().size(), 2);
}

}  // namespace

}  // namespace reelmark::test
