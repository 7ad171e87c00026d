#pragma once

#include <string>
#include <string_view>

// Users' text as text of a markup language, on one line. Characters outside ASCII stay as they are.
namespace reelmark::report {

std::string escape_markdown(std::string_view text);
std::string escape_latex(std::string_view text);

}  // namespace reelmark::report
