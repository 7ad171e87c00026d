// Where a served model's keys must not go.
#include <atomic>
#include "app/on_a_server.hpp"

namespace reelmark::test {
namespace {

using ServedKeys = OnAServer;

TEST_F(ServedKeys, NoneReachesTheLogTheCacheOrTheResults) {
  write_items(4);
  write_benchcheck(
      "extra_body = {api_key = 'hush-body-1', user = 'hush0123456789abcdef01234567', effort = 'high'}",
      R"(blind = false
models = 'vlm'
[models.unused]
endpoint = ['http://localhost/v1?key=hush-unused', 'http://me:hush-password@localhost/v1']
api_key_env = 'hush-pasted'
extra_body.headers.Authorization = 'hush-header')");
  const std::string line =
      "QUERY=hush%2Fvariable " +
      command(fmt::format("run job.toml --set max_failed=0.5 --set models.vlm.max_unread=1 "
                          "--set 'models.vlm.endpoint={}/v1?api-version=1&key=${{QUERY}}&code=hush-code'",
                          server.url()));
  for (const int status : {401, 422}) {
    answer = [status](const Chat& chat) {
      const std::string echo =
          fmt::format("hush/variable {} {} {}", chat.head.substr(0, chat.head.find('\r')),
                      to_text(chat.body["api_key"]), to_text(chat.body["user"]));
      return chat.says("Question 1?") ? refusal(status, echo) : said(echo);
    };
    const Finished finished = shell(here, line);
    EXPECT_EQ(finished.code, status == 401 ? 2 : 0) << finished.log;
    EXPECT_EQ(occurrences(finished.log + finished.out, "hush"), 0) << finished.log;
    EXPECT_EQ(shell(here, "grep -rl hush cache runs").out, "");
  }
  const Chat sent = chats().at(0);
  EXPECT_TRUE(mentions(sent.head, {"key=hush%2Fvariable&code=hush-code"}));
  EXPECT_EQ(sent.body["api_key"], "hush-body-1");
  EXPECT_TRUE(
      mentions(to_text(results()["provenance"]["job"]), {"api-version=1&key=${QUERY}&code=[key]", "high"}));
}

TEST_F(ServedKeys, RequestsToLoopbackPassNoProxy) {
  write_items(1);
  write_benchcheck();
  std::atomic<int> proxied = 0;
  const MockServer proxy(
      [&](const std::string&) { return refusal(403, fmt::format("denied {}", ++proxied)); });
  const std::string port = server.url().substr(server.url().rfind(':'));
  for (const char* host : {"127.0.0.1", "localhost"}) {
    const Finished finished = shell(
        here,
        fmt::format("no_proxy= NO_PROXY= http_proxy={0} all_proxy={0} {1}", proxy.url(),
                    command(fmt::format("run job.toml --cache {0} --set models.vlm.endpoint=http://{0}{1}",
                                        host, port))));
    EXPECT_EQ(finished.code, 0) << finished.log;
  }
  EXPECT_EQ(proxied, 0);
}

}  // namespace
}  // namespace reelmark::test
