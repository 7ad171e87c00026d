#pragma once

#include <string>

#include "core/json.hpp"

namespace reelmark {

// The rows of results.json as aligned text: one table for each evaluation.
std::string results_table(const Json& rows);

}  // namespace reelmark
