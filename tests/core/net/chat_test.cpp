#include "core/net/chat.hpp"

#include "core/net/mock_server.hpp"
#include "core/net/secrets.hpp"
#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

using Outcome = Completion::Outcome;

Completion completion_for(int status, const std::string& body) {
  const MockServer server([&](const std::string&) { return MockServer::reply(status, "", body); });
  const Endpoint endpoint = read_endpoint(parse_toml(
      fmt::format("endpoint = '{}'\nattempts = 1\nbackoff_seconds = 0", server.url()), "job.toml", {}));
  const std::array<std::string_view, 1> messages = {"[]"};
  return ChatClient(endpoint, [](bool) { return false; }).complete(messages, 16);
}

TEST(ChatReplies, AreClassifiedByTheirMessagesInAnyLetterCase) {
  EXPECT_EQ(completion_for(400, "Maximum Context Length is 4096").outcome, Outcome::too_large);
  EXPECT_EQ(completion_for(400, "At most 8 images may be given").outcome, Outcome::too_large);
  EXPECT_EQ(completion_for(400, "The request took too long").outcome, Outcome::refused);
  EXPECT_EQ(completion_for(503, "Busy \xFF").outcome, Outcome::unserved);
  EXPECT_TRUE(completion_for(400, "Blocked by the Content Filter").is_filtered);
  EXPECT_TRUE(completion_for(403, "Your input was flagged").is_filtered);
  EXPECT_TRUE(completion_for(200, R"({"choices":[{"finish_reason":"SAFETY"}]})").is_filtered);
  EXPECT_EQ(completion_for(200, R"({"choices":[{"message":{"content":"B"}}]})").text, "B");
  EXPECT_TRUE(mentions(message_of<InputError>([] { completion_for(400, "Unsupported value: temperature"); }),
                       {"HTTP 400", "try reasoning = true"}));
}

TEST(ChatReplies, ARateLimitIsWaitedOutForTheDelayInTheBody) {
  std::atomic<int> requests = 0;
  const MockServer server([&](const std::string&) {
    return requests++ == 0 ? MockServer::reply(429, "", R"({"message":"{\"retryDelay\": \"0.4s\"}"})")
                           : MockServer::reply(200, "", R"({"choices":[{"message":{"content":"B"}}]})");
  });
  const Endpoint endpoint = read_endpoint(
      parse_toml(fmt::format("endpoint = '{}'\nbackoff_seconds = 0", server.url()), "job.toml", {}));
  const std::array<std::string_view, 1> messages = {"[]"};
  const Stopwatch clock;
  EXPECT_EQ(ChatClient(endpoint, [](bool) { return false; }).complete(messages, 16).text, "B");
  EXPECT_GE(clock.seconds(), 0.4);
}

TEST(Secrets, AreRemovedFromARecordedJobByTheirNameOrTheirLook) {
  const auto recorded = [](const std::string& keys) {
    const Json job =
        parse_toml("[models.m]\nendpoint = 'http://localhost'\n" + keys, "job.toml", {}).to_json();
    return redacted_job(job)["models"]["m"];
  };
  EXPECT_EQ(recorded("api_key_env = 'MY_KEY'")["api_key_env"], "MY_KEY");
  EXPECT_EQ(recorded("api_key_env = 'sk-written-here'")["api_key_env"], "[key]");
  EXPECT_EQ(recorded("extra_body = {HF-Token = 'a', stop_token = 'b', user = 'ab12+cd34-ef56_gh78.ij90='}")
                ["extra_body"],
            (Json{{"HF-Token", "[key]"}, {"stop_token", "b"}, {"user", "[key]"}}));
}

}  // namespace
}  // namespace reelmark::test
