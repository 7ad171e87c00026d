#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

// Each function turns a command's --json output into text for a terminal.
namespace reelmark::report {

std::string comparison_text(const Json& report);
std::string cache_text(const Json& report);

// For `score`. A breakdown with more than `max_rows` rows is only mentioned.
std::string score_text(const Json& report, std::size_t max_rows);

}  // namespace reelmark::report
