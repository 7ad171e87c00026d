#include "core/net/chat_reply.hpp"
#include <curl/curl.h>
#include <boost/algorithm/string/replace.hpp>
#include "core/json_checks.hpp"
#include "core/net/secrets.hpp"
#include "core/pattern.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

using Outcome = Completion::Outcome;

constexpr std::size_t max_reason_length = 500;

Json parsed(const std::string& text) {
  constexpr int max_depth = 20;
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) { return depth <= max_depth; }, false);
}

// The value at a JSON pointer, or null if there is none.
Json field(const Json& body, const char* path) {
  const Json::json_pointer pointer(path);
  return body.contains(pointer) ? body[pointer] : Json();
}

std::string reason_in(const cpr::Response& response, const Json& body, const Endpoint& endpoint) {
  std::string reason = response.text;
  for (const char* path : {"/detail", "/error", "/message", "/error/message", "/0/error/message"}) {
    if (field(body, path).is_string()) reason = field(body, path);
  }
  if (!endpoint.key.empty()) boost::replace_all(reason, endpoint.key, "[key]");
  reason = redacted(reason, endpoint.secrets).substr(0, max_reason_length);
  std::ranges::replace_if(reason, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return trimmed(fmt::format("HTTP {} {}", response.status_code, trimmed(reason)));
}

bool matches(const std::string& reason, const std::string& pattern) {
  return Pattern("(?i)" + pattern).search(reason).has_value();
}

bool is_timeout(long status) { return status == 408 || status == 504 || status == 524; }

// Servers have no common status for an oversized request, so the message decides. A request that "took too
// long" is not too large.
bool is_too_large(long status, const std::string& reason) {
  constexpr const char* oversized =
      "at least 1, got -|limit-mm-per-prompt|context (length|size|window)|too (large|long)|"
      "too many (image|token|frame)|at most \\d+ image|(maximum|max) (model length|number of (image|token))|"
      "images?.{0,40}exceed|exceed.{0,40}(images|tokens)";
  if (status < 400 || status > 500 || is_timeout(status) ||
      matches(reason, "(took|tak\\w+|wait\\w*) too long|timed? ?out"))
    return false;
  if (status == 429) return matches(reason, "request too large");
  return status == 413 || matches(reason, oversized);
}

// How the content filters of Azure, OpenAI, Alibaba and OpenRouter reject a prompt.
bool is_filtered_prompt(long status, const Json& body, const std::string& reason) {
  if (status == 403) return matches(reason, "input was flagged");
  return status == 400 &&
         matches(reason + to_text(field(body, "/error/code")),
                 "content[_ ](filter|policy|management policy)|data_inspection_failed|safety system|"
                 "prompt was flagged");
}

// Gemini adds its own reason, as in "content_filter: SAFETY".
bool is_filtered_reply(const Json& choice) {
  const Json refusal = field(choice, "/message/refusal");
  return (refusal.is_string() && !refusal.get<std::string>().empty()) ||
         matches(to_plain_text(field(choice, "/finish_reason")).substr(0, max_reason_length),
                 "^(content_filter|refusal|safety|prohibited_content|recitation|sensitive)");
}

bool is_fatal(long status, const Json& body, const std::string& reason) {
  if (status == 429) return field(body, "/error/code") == "insufficient_quota";
  return (status >= 300 && status < 400) || (status >= 401 && status <= 405) ||
         (status < 500 && matches(reason,
                                  "api.key|unsupported (parameter|value)|(invalid|unknown) "
                                  "model|model.{0,120}(not exist|not found|not a valid)"));
}

std::optional<double> seconds_in_header(const std::string& value) {
  if (const auto seconds = parse_number<double>(value)) return seconds;
  const std::time_t date = curl_getdate(value.c_str(), nullptr);
  return date < 0 ? std::nullopt : std::optional(std::difftime(date, std::time(nullptr)));
}

std::optional<double> retry_after(const cpr::Response& response) {
  const auto header = [&](const char* name) {
    return response.header.contains(name) ? trimmed(response.header.at(name)) : "";
  };
  if (const auto milliseconds = parse_number<double>(header("retry-after-ms"))) return *milliseconds / 1000;
  if (const auto seconds = seconds_in_header(header("retry-after"))) return seconds;
  // Gemini gives the delay in the body, which a gateway may quote inside its own.
  static const Pattern delay(R"(retryDelay[\\"':\s]{1,20}([\d.]{1,20})s)");
  const std::optional<Names> found = delay.search(response.text);
  return found ? parse_number<double>(found->at(1)) : std::nullopt;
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
  const bool is_filtered = is_filtered_reply(field(body, "/choices/0"));
  const Json model = field(body, "/model");
  return {.outcome = Outcome::answered,
          .text = is_filtered ? "" : redacted(text, endpoint.secrets),
          .model = model.is_string() ? redacted(model, endpoint.secrets).substr(0, max_reason_length) : "",
          .prompt_tokens = tokens("/usage/prompt_tokens"),
          .completion_tokens = tokens("/usage/completion_tokens"),
          .is_cut_short = field(body, "/choices/0/finish_reason") == "length",
          .is_filtered = is_filtered};
}

bool has_answer(const Json& body) {
  const Json choice = field(body, "/choices/0");
  const Json finish = field(choice, "/finish_reason");
  return is_filtered_reply(choice) ||
         (field(choice, "/message").is_object() && finish != "error" && finish != "abort");
}

}  // namespace

ChatResponse classify_response(const cpr::Response& response, const Endpoint& endpoint,
                               const Json& optional) {
  const long status = response.status_code;
  // A server may refuse a request, and hang up, before it has all been sent.
  if (response.error && status < 400)
    return {.completion = {.text = redacted(response.error.message, endpoint.secrets)},
            .is_timeout = response.error.code == cpr::ErrorCode::OPERATION_TIMEDOUT};
  const Json body = parsed(response.text);
  if (status == 200 && has_answer(body)) {
    try {
      require_valid_json(response.text, "the reply");
    } catch (const InputError& error) {
      return {.completion = {.outcome = Outcome::refused, .text = error.what()}};
    }
    return {.completion = answer_in(body, endpoint)};
  }
  const std::string reason = reason_in(response, body, endpoint);
  if (is_filtered_prompt(status, body, reason))
    return {.completion = {.outcome = Outcome::answered, .is_filtered = true}};
  if (is_too_large(status, reason)) {
    // llama.cpp also reports this, with status 500, while other requests fill its memory, so retry then.
    return {.completion = {.outcome = status == 500 ? Outcome::unserved : Outcome::too_large, .text = reason},
            .may_be_too_large = true};
  }
  Names refused;
  for (const auto& parameter : optional.items()) {
    if ((status == 400 || status == 422) && matches(reason, parameter.key()))
      refused.push_back(parameter.key());
  }
  if (refused.empty() && is_fatal(status, body, reason)) {
    const std::string& url = response.url.str();
    const bool may_reason = matches(reason, "max_completion_tokens|temperature") && !endpoint.reasoning;
    fail<InputError>("the model {}: {} answers {}{}", endpoint.name, url.substr(0, url.find('?')), reason,
                     may_reason ? "; try reasoning = true" : "");
  }
  const bool is_transient = status < 300 || status == 408 || status == 409 || status == 429 || status >= 500;
  return {.completion = {.outcome = is_transient ? Outcome::unserved : Outcome::refused, .text = reason},
          .retry_after = retry_after(response),
          .is_rate_limit = status == 429,
          .is_timeout = is_timeout(status),
          .is_from_gateway = is_timeout(status),
          .refused = refused};
}

// vLLM and SGLang give the weights' path as the root. llama.cpp has one model, whatever name is asked for.
std::string weights_in_list(const std::string& list, const Endpoint& endpoint) {
  const Json models = field(parsed(list), "/data");
  for (const Json& model : models.is_array() ? models : Json::array()) {
    if (models.size() > 1 && field(model, "/id") != endpoint.model) continue;
    const Json name = field(model, field(model, "/root").is_string() ? "/root" : "/id");
    const Json size = field(model, "/meta/size");
    if (name.is_string())
      return redacted(name, endpoint.secrets).substr(0, max_reason_length) +
             (size.is_number() ? fmt::format(" of {} bytes", to_text(size)) : "");
  }
  return "";
}

}  // namespace reelmark
