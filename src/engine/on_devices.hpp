#pragma once

#include <deque>
#include <mutex>

#include "dist/devices.hpp"

namespace reelmark {

// Something loaded on each of a rank's devices. Workers take turns at a GPU, which bounds its memory.
template <class Loaded>
class OnDevices {
 public:
  template <class Load>
  OnDevices(const std::vector<c10::Device>& devices, Load load) {
    for (const c10::Device device : devices) entries_.emplace_back(device, load);
  }

  template <class Use>
  auto use(std::size_t worker, Use use) const {
    const Entry& entry = entries_[worker % entries_.size()];
    const auto turn = entry.on_cpu ? std::unique_lock<std::mutex>() : std::unique_lock(entry.mutex);
    return use(entry.loaded);
  }

  const Loaded& first() const { return entries_[0].loaded; }

 private:
  struct Entry {
    template <class Load>
    Entry(c10::Device device, Load& load) : on_cpu(device.is_cpu()), loaded(load(device)) {}

    bool on_cpu;
    Loaded loaded;
    mutable std::mutex mutex;
  };

  std::deque<Entry> entries_;
};

}  // namespace reelmark
