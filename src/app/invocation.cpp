#include "app/invocation.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <mutex>
#include <set>

#include "core/log.hpp"
#include "core/net/secrets.hpp"
#include "core/pattern.hpp"
#include "dist/launcher.hpp"

namespace reelmark::app {
namespace {

std::mutex invocation_mutex;
Names invoked_words;
std::set<std::string> invoked_variables = {"HF_HOME", "HF_HUB_CACHE", "REELMARK_CACHE"};

}  // namespace

std::string shell_quoted(const std::string& word) {
  static const Pattern plain(R"([A-Za-z0-9_@%+:,./\-][A-Za-z0-9_@%+=:,./\-]*)");
  const std::string shown = without_secrets(word);
  return plain.match(shown) ? shown : '\'' + boost::replace_all_copy(shown, "'", R"('\'')") + '\'';
}

void note_invocation(const Names& words) {
  const std::scoped_lock lock(invocation_mutex);
  invoked_words = with_launcher(words);
  for (const Names& arguments : {words, invoked_words}) hide_in_log(secrets_in_arguments(arguments));
}

void note_variables_of(const Setting& job) {
  static const Pattern variable(R"(\$\{([A-Za-z_]\w*)\})");
  Json rest = job.to_json();
  // A served model's variables may hold its key.
  if (rest.contains("models")) {
    for (Json& model : rest["models"]) {
      if (model.contains("endpoint")) model = nullptr;
    }
  }
  const std::scoped_lock lock(invocation_mutex);
  for (const std::string& name : variable.all_in(to_text(rest))) invoked_variables.insert(name);
}

std::string invocation() {
  const std::scoped_lock lock(invocation_mutex);
  Names parts;
  for (const std::string& name : invoked_variables) {
    if (const std::optional<std::string> value = environment(name))
      parts.push_back(name + '=' + shell_quoted(*value));
  }
  for (const std::string& word : invoked_words) parts.push_back(shell_quoted(word));
  return fmt::to_string(fmt::join(parts, " "));
}

}  // namespace reelmark::app
