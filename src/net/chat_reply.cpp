#include "chat_reply.hpp"
#include <curl/curl.h>
#include <boost/algorithm/string/replace.hpp>
#include <regex>
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

using Outcome = Completion::Outcome;

constexpr std::size_t longest_reason = 500;

std::string without_key(std::string text, const Endpoint& endpoint) {
  if (!endpoint.key.empty()) boost::replace_all(text, endpoint.key, "[key]");
  return text;
}

Json parsed(const std::string& text) {
  constexpr int deepest = 20;
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) { return depth <= deepest; }, false);
}

// Null if it is not there, whatever stands in its way.
Json field(const Json& body, const char* path) {
  const Json::json_pointer pointer(path);
  return body.contains(pointer) ? body[pointer] : Json();
}

std::string reason_in(const cpr::Response& response, const Json& body, const Endpoint& endpoint) {
  std::string reason = response.text;
  for (const char* path : {"/detail", "/error", "/message", "/error/message", "/0/error/message"}) {
    if (field(body, path).is_string()) reason = field(body, path);
  }
  reason = without_key(reason, endpoint).substr(0, longest_reason);
  std::ranges::replace_if(reason, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return trimmed(fmt::format("HTTP {} {}", response.status_code, trimmed(reason)));
}

bool says(const std::string& reason, const char* pattern) {
  return std::regex_search(reason, std::regex(pattern, std::regex::icase));
}

// Servers have no common status for it.
bool is_too_large(long status, const std::string& reason) {
  if (status == 429) return says(reason, "request too large");
  return status == 413 || says(reason,
                               "at least 1, got -|limit-mm-per-prompt|context (length|size|window)|too "
                               "(large|long)|too many (image|token|frame)|at most \\d+ image|"
                               "(maximum|max) (model length|number of "
                               "(image|token))|images?.{0,40}exceed|exceed.{0,40}(images|tokens)");
}

bool is_hopeless(long status, const Json& body, const std::string& reason) {
  if (status == 429) return field(body, "/error/code") == "insufficient_quota";
  return (status >= 300 && status < 400) || (status >= 401 && status <= 405) ||
         (status < 500 && says(reason,
                               "api.key|unsupported (parameter|value)|(invalid|unknown) "
                               "model|model.{0,120}(not exist|not found|not a valid)"));
}

std::optional<double> retry_after(const cpr::Response& response) {
  const auto header = response.header.find("Retry-After");
  if (header == response.header.end()) return {};
  if (const auto seconds = parse_number<double>(trimmed(header->second))) return *seconds >= 0 ? seconds : 0;
  const std::time_t date = curl_getdate(header->second.c_str(), nullptr);
  return date < 0 ? std::nullopt : std::optional(std::difftime(date, std::time(nullptr)));
}

Completion answer_in(const Json& body, const Endpoint& endpoint) {
  const auto tokens = [&](const char* path) {
    return field(body, path).is_number_integer() ? field(body, path).get<std::int64_t>() : 0;
  };
  const Json content = field(body, "/choices/0/message/content");
  std::string text = content.is_string() ? content.get<std::string>() : "";
  for (const Json& part : content.is_array() ? content : Json::array()) {
    if (field(part, "/text").is_string()) text += part["text"].get<std::string>();
  }
  return {.outcome = Outcome::answered,
          // A word such as "A" or "none" may stand for a key that is not checked.
          .text = endpoint.key.size() >= 8 ? without_key(text, endpoint) : text,
          .prompt_tokens = tokens("/usage/prompt_tokens"),
          .completion_tokens = tokens("/usage/completion_tokens"),
          .is_cut_short = field(body, "/choices/0/finish_reason") == "length"};
}

}  // namespace

Judged judge(const cpr::Response& response, const Endpoint& endpoint) {
  const long status = response.status_code;
  // A server may refuse a request, and hang up, before it has all been sent.
  if (response.error && status < 400) return {.completion = {.text = response.error.message}};
  const Json body = parsed(response.text);
  const Json finish = field(body, "/choices/0/finish_reason");
  if (status == 200 && field(body, "/choices/0/message").is_object() && finish != "error" &&
      finish != "abort")
    return {.completion = answer_in(body, endpoint)};
  const std::string reason = reason_in(response, body, endpoint);
  if (status >= 400 && is_too_large(status, reason)) {
    // llama.cpp says so too when other requests have filled its memory, and that passes.
    return {.completion = {.outcome = status >= 500 ? Outcome::unserved : Outcome::too_large, .text = reason},
            .may_be_too_large = true};
  }
  if (is_hopeless(status, body, reason)) {
    const std::string& url = response.url.str();
    fail<InputError>("the model {}: {} answers {}{}", endpoint.name, url.substr(0, url.find('?')), reason,
                     says(reason, "max_completion_tokens|temperature") && !endpoint.reasoning
                         ? "; try reasoning = true"
                         : "");
  }
  const bool is_transient = status < 300 || status == 408 || status == 429 || status >= 500;
  return {.completion = {.outcome = is_transient ? Outcome::unserved : Outcome::refused, .text = reason},
          .retry_after = retry_after(response)};
}

}  // namespace reelmark
