#include "core/files.hpp"
#include "core/net/hub.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark {
namespace {

// Variables that are set in quotes, in a Dockerfile or in a .env file keep their tilde.
std::optional<std::string> path_variable(const std::string& name) {
  std::optional<std::string> path = environment(name);
  if (path && (*path + '/').starts_with("~/")) path->replace(0, 1, environment("HOME").value_or("."));
  return path;
}

bool is_switched_on(const std::string& name) {
  const std::string value = lower_case(environment(name).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string saved_token(const std::string& home) {
  if (const std::optional<std::string> token = environment("HF_TOKEN")) return trimmed(*token);
  const std::string file = path_variable("HF_TOKEN_PATH").value_or(home + "/token");
  return fs::exists(file) ? trimmed(read_text(file)) : "";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const std::string caches =
      path_variable("XDG_CACHE_HOME").value_or(environment("HOME").value_or(".") + "/.cache");
  const std::string home = path_variable("HF_HOME").value_or(caches + "/huggingface");
  HubSettings hub{.endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co"),
                  .cache = path_variable("HF_HUB_CACHE")
                               .value_or(path_variable("HUGGINGFACE_HUB_CACHE").value_or(home + "/hub")),
                  .token = is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") ? "" : saved_token(home),
                  .offline = is_switched_on("HF_HUB_OFFLINE")};
  while (hub.endpoint.ends_with('/')) hub.endpoint.pop_back();
  return hub;
}

}  // namespace reelmark
