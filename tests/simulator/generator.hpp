#pragma once

#include <ATen/CPUGeneratorImpl.h>

namespace reelmark::simulator {

// The CPU's generator, labelled as a GPU's. Its numbers are not those of CUDA's.
class GpuGenerator final : public at::CPUGeneratorImpl {
 public:
  GpuGenerator(c10::Device device, std::uint64_t seed) : at::CPUGeneratorImpl(seed) {
    device_ = device;
    key_set_ = c10::DispatchKeySet(c10::DispatchKey::CUDA);
  }

  // A generator for one CPU kernel. Drawing its seed moves `gpu` on.
  static at::Generator for_host(at::Generator gpu) {
    const std::scoped_lock lock(gpu.mutex());
    return at::detail::createCPUGenerator(gpu.get<GpuGenerator>()->random64());
  }

 private:
  at::CPUGeneratorImpl* clone_impl() const override {
    auto copy = std::make_unique<GpuGenerator>(device_, current_seed());
    copy->set_state(*get_state());
    return copy.release();
  }
};

}  // namespace reelmark::simulator
