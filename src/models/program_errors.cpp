#include "models/program_errors.hpp"

#include <c10/util/Exception.h>

#include "nn/out_of_memory.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/gpu_fault.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::models {

// It goes by the text, since TorchScript passes on nothing else of an error.
void blame_program(const std::exception& error, const std::string& context) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  const std::string cause =
      trimmed(torch_error != nullptr ? torch_error->what_without_backtrace() : error.what());
  if (is_gpu_fault(error)) throw GpuFault(std::string(sticky_cuda_error_in(cause)));
  TORCH_CHECK_WITH(OutOfMemoryError, !nn::is_out_of_memory(cause), cause);
  fail<InputError>("{}: {}", context, cause);
}

}  // namespace reelmark::models
