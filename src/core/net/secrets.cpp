#include "core/net/secrets.hpp"
#include <cpr/util.h>
#include <boost/algorithm/string.hpp>

#include "core/pattern.hpp"

namespace reelmark {
namespace {

constexpr const char* secret_mark = "[key]";

bool is_secret(const std::string& name, const std::string& value) {
  static const Pattern names(
      R"((?i)key|secret|passw|credential|auth|signature|cookie|(^|access|api|hf|session|bearer)[_\-]?token$)");
  static const Pattern token(R"((Bearer |Basic )?(?=.*[0-9])(?=.*[A-Za-z])[A-Za-z0-9_.=+\-]{24,})");
  return names.search(name) || token.match(value);
}

using StringVisitor = std::function<void(const std::string& name, Json& value)>;

// A string in a list is visited under the list's name.
void visit_strings(Json& json, const std::string& name, const StringVisitor& visit) {
  if (json.is_string()) return visit(name, json);
  if (!json.is_structured()) return;
  for (const auto& item : json.items())
    visit_strings(item.value(), json.is_array() ? name : item.key(), visit);
}

// Servers use any parameter name for a key, so this hides all values but `api-version` and ${VARIABLE}.
std::string without_credentials(const std::string& text) {
  static const Pattern query(R"(([?&](?!api-version=)[\w.\-]{1,100}=)(?!\$\{\w+\}([\&#,\s]|$))[^\&#\s"']++)");
  static const Pattern user(R"(://[^/\s]+@)");
  return user.replaced(query.replaced(text, std::string("$1") + secret_mark),
                       std::string("://") + secret_mark + '@');
}

void redact_setting(const std::string& name, Json& value) {
  static const Pattern variable("[A-Z_][A-Z0-9_]{0,100}");
  const std::string text = value;
  if (name == "api_key_env") {
    if (!environment(text) && !variable.match(text)) value = secret_mark;
  } else {
    value = is_secret(name, "") ? secret_mark : without_credentials(text);
  }
}

}  // namespace

Names secrets_in_address(const std::string& address) {
  Names pairs;
  if (const std::size_t start = address.find('?'); start != std::string::npos)
    boost::split(pairs, address.substr(start + 1), boost::is_any_of("&"));
  Names secrets;
  for (const std::string& pair : pairs) {
    if (pair.starts_with("api-version=")) continue;
    const std::string written = pair.substr(pair.find('=') + 1);
    const std::string decoded(cpr::util::urlDecode(written));
    secrets.insert(secrets.end(), {written, decoded, std::string(cpr::util::urlEncode(decoded))});
  }
  return secrets;
}

Names secrets_in_body(const Json& body) {
  Names secrets;
  Json copy = body;
  visit_strings(copy, "", [&](const std::string& name, Json& value) {
    if (is_secret(name, value)) secrets.push_back(value);
  });
  return secrets;
}

Names secrets_in_arguments(const Names& arguments) {
  static const Pattern relevant(R"(^(--set=)?\s*models\b|^[A-Z_0-9]+=)");
  static const Pattern pairs(R"(\b(?=([\w\-]+["']?\s*=[\s\["']*[^\s"'\[{$][^"',\]}]*)))");
  static const Pattern pair(R"((?s)([\w\-]+)["']?\s*=[\s\["']*(.*))");
  static const Pattern words(R"(([\w.+\-]+))");
  Names secrets;
  for (const std::string& argument : arguments) {
    if (!relevant.search(argument)) continue;
    for (const std::string& text : pairs.all_in(argument)) {
      const Names parts = pair.match(text).value();
      Json shown = parts[2];
      redact_setting(parts[1], shown);
      if (shown == secret_mark) secrets.push_back(trimmed(parts[2]));
    }
    const std::size_t body = argument.find("extra_body");
    if (body == std::string::npos) continue;
    for (const std::string& word : words.all_in(argument.substr(argument.find('=', body) + 1))) {
      if (is_secret("", word)) secrets.push_back(word);
    }
  }
  return secrets;
}

std::string redacted(std::string text, const Names& secrets) {
  for (const std::string& secret : secrets) {
    // A short dummy key, such as "none", would also match ordinary text.
    if (secret.size() < 8) continue;
    boost::replace_all(text, secret, secret_mark);
    boost::replace_all(text, boost::replace_all_copy(secret, "/", "\\/"), secret_mark);
  }
  static const Pattern url(R"(://|completions\?|\?[\w\-]+=)");
  return url.search(text) ? without_credentials(text) : text;
}

Json redacted_job(Json job) {
  if (!job.contains("models")) return job;
  for (Json& model : job["models"]) {
    if (!model.contains("endpoint")) continue;
    visit_strings(model, "", redact_setting);
    if (!model.contains("extra_body")) continue;
    visit_strings(model["extra_body"], "", [](const std::string& name, Json& value) {
      if (is_secret(name, value)) value = secret_mark;
    });
  }
  return job;
}

}  // namespace reelmark
