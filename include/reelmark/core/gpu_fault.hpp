#pragma once

#include <exception>
#include <stdexcept>
#include <string_view>

namespace reelmark {

constexpr int gpu_fault_exit_code = 76;

// A GPU or NCCL has failed, and only a new process can recover. This is not a runtime_error, so that handlers
// for a bad row, model or video do not catch it.
class GpuFault : public std::exception {
 public:
  explicit GpuFault(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it can be copied without throwing.
};

// Whether this is a GpuFault or a sticky CUDA error, which error handlers must rethrow. It checks the
// message, because TorchScript keeps nothing else of an exception.
bool is_gpu_fault(const std::exception& error);

// The line of `text` that reports a sticky CUDA error, from the word CUDA on. Empty if there is none.
std::string_view sticky_cuda_error_in(std::string_view text);

}  // namespace reelmark
