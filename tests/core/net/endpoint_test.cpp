#include "core/net/endpoint.hpp"

#include <set>

#include "core/net/secrets.hpp"
#include "core/option_values.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

Endpoint endpoint_with(const std::string& line) {
  Setting table = parse_toml("endpoint = 'http://localhost:8000'", "job.toml", {});
  table.merge(parse_toml(line, "job.toml", {}));
  return read_endpoint(table);
}

std::string reply_key(const std::string& line) {
  const Endpoint endpoint = endpoint_with(line);
  return to_text({endpoint.identity(), endpoint.parameters(16), endpoint.optional_parameters()});
}

TEST(EndpointOptions, EachThatCanAlterAReplyChangesItsKey) {
  for (const OptionInfo& option : Endpoint::schema()) {
    if (!option.is_setting) continue;
    const Names keys = keys_for_each_value(option, reply_key);
    EXPECT_GE(keys.size(), 2U) << option.key;
    EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size()) << option.key;
  }
}

TEST(EndpointOptions, TheOthersKeepSavedRepliesUsable) {
  ::setenv("REELMARK_TEST_API_KEY", "abcdefgh", 1);
  const std::map<std::string, std::string> others = {{"endpoint", "'http://localhost:8001'"},
                                                     {"api_key_env", "'REELMARK_TEST_API_KEY'"},
                                                     {"concurrency", "3"},
                                                     {"timeout_seconds", "3"},
                                                     {"attempts", "3"},
                                                     {"backoff_seconds", "3"},
                                                     {"max_unread", "1"}};
  for (const OptionInfo& option : Endpoint::schema()) {
    ASSERT_EQ(option.is_setting, !others.contains(option.key)) << option.key;
    if (option.is_setting) continue;
    EXPECT_EQ(reply_key(option.key + " = " + others.at(option.key)), reply_key("")) << option.key;
  }
  ::unsetenv("REELMARK_TEST_API_KEY");
}

TEST(EndpointOptions, AnAddressIsCompletedAndMayHoldNoCredentials) {
  const auto url = [](const std::string& address) {
    return endpoint_with("endpoint = " + to_text(address)).urls.at(0);
  };
  EXPECT_EQ(url("http://localhost:8000/"), "http://localhost:8000/v1/chat/completions");
  EXPECT_EQ(url("http://localhost/a/chat/completions/?api-version=1"),
            "http://localhost/a/chat/completions?api-version=1");
  EXPECT_THROW(url("http://me:word@localhost/v1"), InputError);
  EXPECT_THROW(url("http://localhost/v1?Api-Key=abc"), InputError);
}

TEST(Secrets, AreRedactedAtAnyLength) {
  const std::string secret(100'000, 'x');
  EXPECT_EQ(redacted("http://me:" + secret + "@localhost/?api-version=1&a=${A}&b=" + secret + " é", {}),
            "http://[key]@localhost/?api-version=1&a=${A}&b=[key] é");
}

}  // namespace
}  // namespace reelmark::test
