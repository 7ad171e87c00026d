#pragma once

#include <filesystem>

#include "core/json.hpp"

namespace reelmark {

// Before `rows` replace a folder's results.json: copies it to results-DATE_N.json, unless they repeat all of
// its scores. The copies' names sort by age.
void keep_earlier_results(const std::filesystem::path& out, const Json& rows);

}  // namespace reelmark
