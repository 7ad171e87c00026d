#include "reelmark/core/gpu_fault.hpp"

#include <array>
#include <string>

namespace reelmark {
namespace {

// CUDA's messages for the errors after which a process cannot use its GPU again.
constexpr std::array sticky_errors = {"an illegal memory access was encountered",
                                      "an illegal instruction was encountered",
                                      "misaligned address",
                                      "invalid program counter",
                                      "hardware stack error",
                                      "operation not supported on global/shared address space",
                                      "device-side assert triggered",
                                      "unspecified launch failure",
                                      "the launch timed out and was terminated",
                                      "uncorrectable ECC error encountered",
                                      "uncorrectable NVLink error",
                                      "Invalid access of peer GPU memory",
                                      "tensor memory not completely freed",
                                      "CUDA-capable device(s) is/are busy or unavailable",
                                      "unknown error"};

}  // namespace

std::string_view sticky_cuda_error_in(std::string_view text) {
  for (const std::string prefix : {"CUDA error: ", "CUDA driver error: "}) {
    for (const char* error : sticky_errors) {
      const std::size_t begin = text.find(prefix + error);
      if (begin != std::string_view::npos) return text.substr(begin, text.find('\n', begin) - begin);
    }
  }
  return {};
}

bool is_gpu_fault(const std::exception& error) {
  return dynamic_cast<const GpuFault*>(&error) != nullptr || !sticky_cuda_error_in(error.what()).empty();
}

}  // namespace reelmark
