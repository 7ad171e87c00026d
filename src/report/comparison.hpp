#pragma once

#include "core/json.hpp"

namespace reelmark {

// The models of these result rows beside the published ones, with notes on whatever keeps two cells from
// being compared. `name` is a job's compare_with.
std::string published_comparison(std::string_view name, const Json& rows);

}  // namespace reelmark
