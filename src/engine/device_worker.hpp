#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Stream.h>

#include <map>
#include <shared_mutex>

#include "engine/batch_queue.hpp"
#include "models/backbone.hpp"
#include "engine/extraction.hpp"
#include "engine/tensor_pool.hpp"

namespace reelmark {

// The networks of some extractors, loaded on one device.
class LoadedNetworks {
 public:
  LoadedNetworks(c10::Device device, std::span<const Extractor> extractors, const std::vector<Lane>& lanes);

  c10::Device device() const { return device_; }
  // Null if it fails alone, and could not be loaded.
  const FrozenNetwork* of(const Extractor& extractor) const {
    const auto found = loaded_.find(extractor.network.get());
    return found != loaded_.end() ? &found->second : nullptr;
  }
  const std::string& fault(const Extractor& extractor) const { return faults_.at(extractor.network.get()); }

  // Workers share it while they compute. One that has run out of memory takes it alone.
  std::shared_mutex& turn() const { return turn_; }

 private:
  c10::Device device_;
  mutable std::shared_mutex turn_;
  std::map<const Network*, FrozenNetwork> loaded_;
  std::map<const Network*, std::string> faults_;
};

// Runs batches on one thread. On a GPU each worker has a stream and a pinned buffer of its own, so one
// worker's upload overlaps another's computing. On the CPU there is one worker for each core.
class DeviceWorker {
 public:
  static constexpr int on_each_gpu = 2;

  DeviceWorker(const LoadedNetworks& networks, std::span<const Extractor> extractors);

  // For each of the lane's extractors, features on the CPU, or none if it is not loaded. A batch that does
  // not fit is run in parts.
  std::vector<Features> run(const Lane& lane, const Batch& batch);

 private:
  using Inputs = std::span<const Batch::Input>;

  at::Tensor upload(const View& view, Inputs inputs);
  std::vector<Features> run_part(const Lane& lane, Inputs inputs);

  TensorPool pool_;
  const LoadedNetworks* networks_;
  std::span<const Extractor> extractors_;
  std::optional<c10::Stream> stream_;
  at::Tensor staging_;
  bool cramped_ = false;
  std::map<std::size_t, std::size_t> limits_;  // By lane, how many inputs fit in memory.
};

}  // namespace reelmark
