#include "core/net/endpoint.hpp"
#include <fmt/format.h>
#include <boost/algorithm/string.hpp>
#include <regex>
#include "core/net/secrets.hpp"

namespace reelmark {
namespace {

constexpr int reasoning_tokens = 8192;

std::string completions_url(const std::string& address, const Setting& origin) {
  static const std::regex form(R"((https?://[^/?#@]+)(/[^?#]*?)??/*(?:/chat/completions/*)?(\?[^#]*)?)");
  std::smatch parts;
  // The address is not quoted, as it may hold a password.
  if (address.size() > 2000 || !std::regex_match(address, parts, form))
    origin.reject(
        "expected an address such as http://localhost:8000/v1, with no user or password; a key goes in "
        "api_key_env");
  return parts.str(1) + (parts.length(2) > 0 ? parts.str(2) : "/v1") + "/chat/completions" + parts.str(3);
}

std::string key_named_by(const Setting& variable) {
  const std::string key = trimmed(environment(variable.text()).value_or(""));
  // Nor is this quoted, as it may be the key itself.
  if (key.empty())
    variable.reject(
        "must be the name of an environment variable that holds the key, and none of that name is set");
  if (std::ranges::any_of(key, [](unsigned char letter) { return letter <= ' ' || letter > '~'; }))
    variable.reject("the key in this variable has spaces, line breaks or letters beyond ASCII");
  return key;
}

}  // namespace

const Names& Endpoint::keys() {
  static const Names keys = {"endpoint",        "model",     "revision",        "api_key_env",
                             "max_tokens",      "reasoning", "extra_body",      "concurrency",
                             "timeout_seconds", "attempts",  "backoff_seconds", "max_unread"};
  return keys;
}

Json Endpoint::parameters(int task_max_tokens) const {
  Json body = {{"model", model}};
  if (reasoning) {
    body["max_completion_tokens"] = max_tokens > 0 ? max_tokens : reasoning_tokens;
  } else {
    body.update({{"temperature", 0}, {"max_tokens", max_tokens > 0 ? max_tokens : task_max_tokens}});
  }
  body.update(extra_body);
  return body;
}

Json Endpoint::optional_parameters() const {
  Json optional = reasoning ? Json{{"temperature", 0}, {"seed", 1}} : Json::object();
  for (const auto& given : extra_body.items()) optional.erase(given.key());
  return optional;
}

std::string derived_revision(std::uint32_t number) { return fmt::format("seen-{:08x}", number); }

Endpoint read_endpoint(const Setting& settings) {
  Endpoint endpoint{.name = settings.name, .model = settings.name};
  for (const Setting& item : settings.at("endpoint").items()) {
    static const std::regex literal_key(R"([?&][\w-]*(key|token)=(?!\$))", std::regex::icase);
    if (std::regex_search(item.text(), literal_key))
      item.reject("holds a key; use api_key_env, or write ${VARIABLE} in its place");
    Names addresses;
    boost::split(addresses, item.expanded_text(), boost::is_any_of(", \n"));
    for (const std::string& address : addresses) {
      if (!address.empty()) endpoint.urls.push_back(completions_url(address, item));
    }
  }
  if (endpoint.urls.empty()) settings.at("endpoint").reject("is empty");
  if (const Setting* model = settings.find("model")) endpoint.model = model->expanded_text();
  if (const Setting* revision = settings.find("revision"))
    endpoint.revision =
        revision->value.is_number_integer() ? to_text(revision->value) : revision->expanded_text();
  if (std::regex_match(endpoint.revision, std::regex("seen-[0-9a-f]{8}")))
    std::swap(endpoint.revision, endpoint.pinned);
  if (const Setting* variable = settings.find("api_key_env")) endpoint.key = key_named_by(*variable);
  if (const Setting* extra = settings.find("extra_body")) {
    for (const Setting& entry : extra->entries()) {
      if (entry.name == "model" || entry.name == "messages" || entry.name == "stream")
        entry.reject("is not the job's to set");
      endpoint.extra_body[entry.name] = entry.to_json();
    }
  }
  endpoint.secrets = secrets_in_body(endpoint.extra_body);
  endpoint.secrets.push_back(endpoint.key);
  for (const std::string& url : endpoint.urls)
    std::ranges::copy(secrets_in_address(url), std::back_inserter(endpoint.secrets));
  endpoint.max_unread = settings.number_or("max_unread", endpoint.max_unread, 0, 1);
  endpoint.max_tokens = static_cast<int>(settings.integer_or("max_tokens", 0, 1));
  endpoint.reasoning = settings.flag_or("reasoning", false);
  endpoint.concurrency =
      settings.integer_or("concurrency", static_cast<std::int64_t>(endpoint.concurrency), 1, 1024);
  endpoint.timeout_seconds = settings.number_or("timeout_seconds", endpoint.timeout_seconds, 0.01, 86400);
  endpoint.attempts = static_cast<int>(settings.integer_or("attempts", endpoint.attempts, 1, 100));
  endpoint.backoff_seconds = settings.number_or("backoff_seconds", endpoint.backoff_seconds, 0, 600);
  return endpoint;
}

}  // namespace reelmark
