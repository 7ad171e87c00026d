#include <ATen/ATen.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "models/programs.hpp"

namespace reelmark::models {

Program load_aoti(const std::string& file, at::Device device) {
  // Otherwise a package reads past the end of an input that is smaller than the one it was compiled for.
  ::setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", /*replace=*/0);
  // A runner serves one thread at a time. They share the weights.
  const std::size_t runners = device.is_cpu() ? std::max(1U, std::thread::hardware_concurrency()) : 1;
  const auto package = std::make_shared<torch::inductor::AOTIModelPackageLoader>(file, "model", false,
                                                                                 runners, device.index());
  const std::string compiled_for = package->get_metadata()["AOTI_DEVICE_KEY"];
  if (at::Device(compiled_for).type() != device.type())
    throw std::runtime_error("it was compiled for " + compiled_for + ", not " + device.str());
  // PyTorch compiles a dynamic batch for two clips or more, so a lone one may have to go in twice.
  return [package, needs_two = std::make_shared<std::atomic<bool>>(false)](const at::Tensor& clips,
                                                                           at::ScalarType /*type*/) {
    if (clips.size(0) > 1 || !*needs_two) {
      try {
        return package->run({clips}).at(0);
      } catch (const std::exception&) {
        if (clips.size(0) > 1) throw;
        *needs_two = true;
      }
    }
    return package->run({at::cat({clips, clips})}).at(0).narrow(0, 0, 1);
  };
}

}  // namespace reelmark::models
