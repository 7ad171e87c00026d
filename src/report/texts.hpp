#pragma once

#include "core/json.hpp"

// What commands print for a terminal, from the objects that they print with --json.
namespace reelmark {

std::string comparison_text(const Json& report);
std::string cache_text(const Json& report);

// What `score` prints: the metrics, the counts and each break-down of up to `max_rows` rows.
std::string score_text(const Json& report, std::size_t max_rows);

}  // namespace reelmark
