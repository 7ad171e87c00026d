#include "simulator/device_guard.hpp"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <chrono>

#include "simulator/memory.hpp"
#include "simulator/report.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::simulator {
namespace {

struct RecordedEvent {
  Clock clock;
  std::chrono::steady_clock::time_point time;
};

RecordedEvent& event_at(void* handle) { return *static_cast<RecordedEvent*>(handle); }

int gpu_of(c10::Device device) { return device.has_index() ? device.index() : current_gpu(); }

// LibTorch's event calls end by setting the thread's device again, and from CUDA 12 that opens a context.
void touch_current_gpu() { open_context(current_gpu()); }

class SimulatedGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  // NOLINTNEXTLINE(bugprone-exception-escape): the settings throw only if memory runs out.
  c10::DeviceIndex deviceCount() const noexcept override {
    return static_cast<c10::DeviceIndex>(settings().gpus);
  }
  c10::Device getDevice() const override {
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(current_gpu())};
  }

  void setDevice(c10::Device device) const override {
    if (gpu_of(device) != current_gpu()) open_context(gpu_of(device));
    current_gpu() = gpu_of(device);
  }

  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }

  // Guards restore the device through this call, which opens no context.
  void uncheckedSetDevice(c10::Device device) const noexcept override { current_gpu() = gpu_of(device); }

  c10::Stream getStream(c10::Device device) const override { return current_stream(gpu_of(device)); }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream_at(gpu_of(device), 0); }

  c10::Stream getStreamFromGlobalPool(c10::Device device, bool high_priority) const override {
    return stream_from_pool(gpu_of(device), high_priority);
  }

  c10::Stream getNewStream(c10::Device device, int priority) const override {
    return stream_from_pool(gpu_of(device), priority < 0);
  }

  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream before = getStream(stream.device());
    set_current_stream(stream);
    return before;
  }

  // A query that succeeds tells the host as much as a wait does, so it counts as one.
  bool queryStream(const c10::Stream& stream) const override {
    throw_if_broken();
    if (is_held(stream)) return false;
    synchronize(stream);
    return true;
  }

  void synchronizeStream(const c10::Stream& stream) const override { synchronize(stream); }

  void synchronizeDevice(c10::DeviceIndex gpu) const override {
    touch_current_gpu();
    Clock all;
    for (int id = 0; id < streams_per_gpu; ++id)
      all.merge(clock_of(stream_at(gpu < 0 ? current_gpu() : gpu, id)));
    make_host_wait(all);
  }

  void recordDataPtrOnStream(const c10::DataPtr& memory, const c10::Stream& stream) const override {
    record_stream(memory, stream);
  }

  // c10::Event owns the handle, and gives it to destroyEvent.
  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*gpu*/,
              c10::EventFlag /*flag*/) const override {
    throw_if_broken();
    touch_current_gpu();
    const auto lock = lock_state();
    if (*event == nullptr) *event = new RecordedEvent;
    event_at(*event) = {.clock = clock_of(stream), .time = std::chrono::steady_clock::now()};
  }

  void block(void* event, const c10::Stream& stream) const override {
    if (event == nullptr) return;
    throw_if_broken();
    touch_current_gpu();
    make_stream_wait(stream, event_at(event).clock);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the current GPU always exists.
  void destroyEvent(void* event, c10::DeviceIndex /*gpu*/) const noexcept override {
    if (event != nullptr) touch_current_gpu();
    delete static_cast<RecordedEvent*>(event);
  }

  bool queryEvent(void* event) const override {
    synchronizeEvent(event);
    return true;
  }

  void synchronizeEvent(void* event) const override {
    if (event != nullptr) make_host_wait(event_at(event).clock);
  }

  double elapsedTime(void* start, void* end, c10::DeviceIndex /*gpu*/) const override {
    return std::chrono::duration<double, std::milli>(event_at(end).time - event_at(start).time).count();
  }
};

}  // namespace

void register_device_guard() { c10::impl::registerDeviceGuard(c10::kCUDA, new SimulatedGuard); }

}  // namespace reelmark::simulator
