// Presents the simulator to LibTorch as its CUDA backend.
#include <ATen/detail/CUDAHooksInterface.h>

#include "simulator/device_guard.hpp"
#include "simulator/generator.hpp"
#include "simulator/operators.hpp"
#include "simulator/pinned.hpp"
#include "simulator/report.hpp"
#include "simulator/settings.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::simulator {
namespace {

class SimulatedHooks final : public at::CUDAHooksInterface {
 public:
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return settings().gpus > 0; }
  bool hasCUDA() const override { return isAvailable(); }
  int getNumGPUs() const override { return settings().gpus; }
  c10::DeviceIndex deviceCount() const override { return static_cast<c10::DeviceIndex>(settings().gpus); }
  c10::DeviceIndex getCurrentDevice() const override { return static_cast<c10::DeviceIndex>(current_gpu()); }
  c10::DeviceIndex current_device() const override { return getCurrentDevice(); }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  long versionCuDNN() const override { return 0; }
  long versionRuntimeCuDNN() const override { return 0; }
  double batchnormMinEpsilonCuDNN() const override { return 0; }

  bool hasPrimaryContext(c10::DeviceIndex gpu) const override {
    const auto lock = lock_state();
    return live_counters().contexts.contains(gpu);
  }

  void deviceSynchronize(c10::DeviceIndex gpu) const override {
    c10::impl::getDeviceGuardImpl(c10::kCUDA)->synchronizeDevice(gpu);
  }

  at::Generator getNewGenerator(c10::DeviceIndex gpu) const override {
    return at::make_generator<GpuGenerator>(c10::Device(c10::kCUDA, gpu < 0 ? getCurrentDevice() : gpu),
                                            c10::default_rng_seed_val);
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex gpu) const override {
    const auto lock = lock_state();
    return generators_.try_emplace(gpu < 0 ? getCurrentDevice() : gpu, getNewGenerator(gpu)).first->second;
  }

 private:
  mutable std::map<c10::DeviceIndex, at::Generator> generators_;
};

bool register_backend() {
  register_device_guard();
  at::CUDAHooksRegistry()->Register("CUDAHooks",
                                    [](at::CUDAHooksArgs) -> std::unique_ptr<at::CUDAHooksInterface> {
                                      return std::make_unique<SimulatedHooks>();
                                    });
  register_operators();
  return true;
}

// Before main(), since ATen looks for its hooks only once.
[[maybe_unused]] const bool backend_is_registered = register_backend();

}  // namespace

void reset() {
  const auto lock = lock_state();
  settings() = settings_from_environment();
  live_counters() = {};
  clear_error();
}

}  // namespace reelmark::simulator
