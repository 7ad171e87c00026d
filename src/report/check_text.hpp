#pragma once

#include "core/json.hpp"

namespace reelmark {

// What check_job() has found, for a terminal. The problems come last, where they stay in sight.
std::string check_text(const Json& report);

}  // namespace reelmark
