#pragma once

#include <exception>
#include <stdexcept>
#include <string_view>

namespace reelmark {

constexpr int gpu_fault_exit_code = 76;

// A GPU, or NCCL, has failed in a way that only a new process can get over. It is no runtime_error, so that
// no row, model or video takes it for its own failure.
class GpuFault : public std::exception {
 public:
  explicit GpuFault(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it can be copied without throwing.
};

// Whether this is a GpuFault or a sticky CUDA error, which code that handles errors must pass on. It goes by
// the text, since TorchScript keeps nothing else of an exception.
bool is_gpu_fault(const std::exception& error);

// The line of `text` that reports a sticky CUDA error, from the word CUDA on. Empty if there is none.
std::string_view sticky_cuda_error_in(std::string_view text);

}  // namespace reelmark
