#pragma once

#include "helpers/program.hpp"

namespace reelmark::test {

// The likeliest classes of one video in a row's outcomes, by name.
inline std::map<std::string, double> top_probabilities(const Json& outcomes, std::size_t video) {
  std::map<std::string, double> found;
  for (std::size_t i = 0; i < outcomes["top_classes"][video].size(); ++i) {
    found[outcomes["classes"][outcomes["top_classes"][video][i].get<std::size_t>()]] =
        outcomes["top_probabilities"][video][i];
  }
  return found;
}

// The program's own answer decides, so that only a hub that does not give the model skips a test.
inline std::optional<std::string> why_hub_lacks(const Scratch& here, const std::string& model) {
  const Finished fetched = shell(here, fmt::format("{} inspect hf:{}", shell_word(program_path()), model));
  for (const char* cause :
       {"cannot reach the hub", "no such model", "cannot download", "cannot fetch", "OFFLINE"}) {
    if (fetched.code != 0 && fetched.log.find(cause) != std::string::npos) return fetched.log;
  }
  return std::nullopt;
}

}  // namespace reelmark::test
