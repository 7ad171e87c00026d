#pragma once

#include <string_view>

namespace reelmark {

// Call this before parsing any JSON from outside. Throws InputError if it is nested too deeply, or if an
// object has a key twice, since parsers silently keep only one. Syntax errors are left to the parser.
void require_valid_json(std::string_view json, std::string_view origin);

}  // namespace reelmark
