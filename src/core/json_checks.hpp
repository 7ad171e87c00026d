#pragma once

#include <string_view>

namespace reelmark {

// Goes before the parser, for any JSON from outside. Throws InputError if it is nested too deeply, or if an
// object has a key twice, of which parsers keep one in silence. Bad syntax is left to the parser.
void require_valid_json(std::string_view json, std::string_view origin);

}  // namespace reelmark
