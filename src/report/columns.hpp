#pragma once

#include "reelmark/support/json.hpp"
#include "reelmark/support/text.hpp"

namespace reelmark {

// Indented lines of cells, in columns.
std::string aligned(const std::vector<Names>& lines);

// Clips x crops x frames, then the crop: what a score cannot be compared without.
std::string view_cell(const Json& view);

}  // namespace reelmark
