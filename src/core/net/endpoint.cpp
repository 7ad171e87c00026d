#include "core/net/endpoint.hpp"
#include <fmt/format.h>
#include <boost/algorithm/string.hpp>
#include "core/net/secrets.hpp"
#include "core/pattern.hpp"

namespace reelmark {
namespace {

constexpr int reasoning_tokens = 8192;

std::string completions_url(const std::string& address, const Setting& origin) {
  static const Pattern form(R"((https?://[^/?#@]+)(/[^?#]*?)??/*(?:/chat/completions/*)?(\?[^#]*)?)");
  const std::optional<Names> parts = address.size() <= 2000 ? form.match(address) : std::nullopt;
  // The message does not quote the address, as it may hold a password.
  if (!parts)
    origin.reject(
        "expected an address such as http://localhost:8000/v1, with no user or password; a key goes in "
        "api_key_env");
  return parts->at(1) + (parts->at(2).empty() ? "/v1" : parts->at(2)) + "/chat/completions" + parts->at(3);
}

std::string key_named_by(const Setting& variable) {
  const std::string key = trimmed(environment(variable.text()).value_or(""));
  // The message does not quote the variable's name, as the user may have written the key there.
  if (key.empty())
    variable.reject(
        "must be the name of an environment variable that holds the key, and none of that name is set");
  if (std::ranges::any_of(key, [](unsigned char letter) { return letter <= ' ' || letter > '~'; }))
    variable.reject("the key in this variable has spaces, line breaks or letters beyond ASCII");
  return key;
}

Names urls_in(const Setting& setting) {
  static const Pattern literal_key(R"((?i)[?&][\w\-]*(key|token)=(?!\$))");
  Names urls;
  for (const Setting& item : setting.items()) {
    if (literal_key.search(item.text()))
      item.reject("holds a key; use api_key_env, or write ${VARIABLE} in its place");
    Names addresses;
    boost::split(addresses, item.expanded_text(), boost::is_any_of(", \n"));
    for (const std::string& address : addresses) {
      if (!address.empty()) urls.push_back(completions_url(address, item));
    }
  }
  if (urls.empty()) setting.reject("is empty");
  return urls;
}

std::string revision_in(const Setting& setting) {
  return setting.value.is_number_integer() ? to_text(setting.value) : setting.expanded_text();
}

Json extra_body_in(const Setting& table) {
  for (const Setting& entry : table.entries()) {
    if (entry.name == "model" || entry.name == "messages" || entry.name == "stream")
      entry.reject("is not the job's to set");
  }
  return table.to_json();
}

// How the servers are reached, and how many failures are tolerated. No reply depends on these options.
void read_client_options(const Options& options, Endpoint& endpoint) {
  endpoint.key = options.custom(
      {.key = "api_key_env",
       .help = "The environment variable that holds the API key. The key is kept out of logs, the cache and "
               "the results.",
       .values = "A variable's name",
       .fallback_text = "None"},
      std::string(), key_named_by);
  endpoint.concurrency = options.integer("concurrency", endpoint.concurrency, {1, 1024},
                                         "The number of requests in flight, over all ranks.");
  endpoint.timeout_seconds = options.number("timeout_seconds", endpoint.timeout_seconds, {0.01, 86400},
                                            "How long one attempt at a request may take.");
  endpoint.attempts = options.integer("attempts", endpoint.attempts, {1, 100},
                                      "How often a request is tried, and at least once for each server. An "
                                      "attempt that meets a rate limit does not count.");
  endpoint.backoff_seconds =
      options.number("backoff_seconds", endpoint.backoff_seconds, {0, 600},
                     "The wait before the first retry. It doubles with each retry up to a minute, and a "
                     "random part of up to half is added.");
  endpoint.max_unread = options.number("max_unread", endpoint.max_unread, {0, 1},
                                       "The largest allowed share of replies in which no answer is found.");
}

Endpoint endpoint_from(const Options& options) {
  Endpoint endpoint{.name = options.table().name};
  const std::string address_key = "endpoint";
  options.require(address_key);
  endpoint.urls = options.unrecorded().custom(
      {.key = address_key,
       .help = "The address of a server of OpenAI's chat-completions protocol, such as "
               "`http://localhost:8000/v1`. With several servers, each request goes to the least busy.",
       .values = "An address, or a list of addresses",
       .is_list = true,
       .fallback_text = "Required"},
      Names(), urls_in);
  endpoint.model = options.custom({.key = "model",
                                   .help = "The name by which the server knows the model.",
                                   .values = "Text",
                                   .fallback_text = "The table's name"},
                                  endpoint.name, std::mem_fn(&Setting::expanded_text));
  endpoint.revision = options.custom(
      {.key = "revision",
       .help = "A name for the weights, which you change when they do. With it, saved replies are reused "
               "without checking that the server still has the same model.",
       .values = "Text or a whole number",
       .fallback_text = "None"},
      std::string(), revision_in);
  endpoint.max_tokens = options.with_default("The task's, or 8,192 with `reasoning`")
                            .integer("max_tokens", 0, {1}, "The largest number of tokens in a reply.");
  endpoint.reasoning = options.flag(
      "reasoning", endpoint.reasoning,
      "Whether the model thinks before it answers. Requests then have `max_completion_tokens` and a seed, "
      "and the default `reader` is `reasoning`.");
  endpoint.extra_body = options.custom(
      {.key = "extra_body",
       .help = "Parameters that are merged into each request. They may not include `model`, `messages` or "
               "`stream`.",
       .values = "A table"},
      endpoint.extra_body, extra_body_in);
  read_client_options(options.unrecorded(), endpoint);
  return endpoint;
}

}  // namespace

const Schema& Endpoint::schema() {
  static const Schema schema = Options::describe(endpoint_from);
  return schema;
}

const Names& Endpoint::keys() {
  static const Names keys = keys_of(schema());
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
  Endpoint endpoint = endpoint_from(Options(settings));
  if (Pattern("seen-[0-9a-f]{8}").match(endpoint.revision)) std::swap(endpoint.revision, endpoint.pinned);
  endpoint.secrets = secrets_in_body(endpoint.extra_body);
  endpoint.secrets.push_back(endpoint.key);
  for (const std::string& url : endpoint.urls)
    std::ranges::copy(secrets_in_address(url), std::back_inserter(endpoint.secrets));
  return endpoint;
}

}  // namespace reelmark
