#pragma once

#include <string>
#include <string_view>

namespace reelmark {

std::string base64(std::string_view bytes);

}  // namespace reelmark
