#pragma once

#include <exception>
#include <string>

namespace reelmark::models {

// Throws what has gone wrong in a user's exported network as InputError, after `context`. A GPU that fails or
// is full is not the file's fault, so those errors keep their types.
[[noreturn]] void blame_program(const std::exception& error, const std::string& context);

}  // namespace reelmark::models
