#pragma once

#include <functional>
#include "reelmark/core/json.hpp"

namespace reelmark {

// Gives `take` the object on each line that is not blank, with "file:line". Throws InputError, also for a
// field that `take` finds absent or of another type.
void read_json_lines(const std::filesystem::path& file,
                     const std::function<void(const Json& object, const std::string& place)>& take);

}  // namespace reelmark
