#pragma once

#include "reelmark/support/json.hpp"

// What commands print for a terminal, from the objects that they print with --json.
namespace reelmark {

std::string comparison_text(const Json& report);
std::string cache_text(const Json& report);

}  // namespace reelmark
