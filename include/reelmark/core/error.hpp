#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace reelmark {

// The user's arguments, job, list or weights are at fault: exit code 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Error = std::runtime_error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace reelmark
