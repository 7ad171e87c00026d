#pragma once

#include <string_view>

// The planted CUDA error, after which every call that reaches a GPU fails.
namespace reelmark::simulator {

// Counts an operator toward the planted error, and throws if that has struck.
void count_toward_error(std::string_view name);

bool is_broken();
void throw_if_broken();
void clear_error();

}  // namespace reelmark::simulator
