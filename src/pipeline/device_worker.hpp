#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Stream.h>

#include <map>

#include "batch_queue.hpp"
#include "reelmark/models/backbone.hpp"
#include "reelmark/pipeline/extraction.hpp"
#include "tensor_pool.hpp"

namespace reelmark {

// The networks of some extractors, loaded on one device.
class LoadedNetworks {
 public:
  LoadedNetworks(c10::Device device, std::span<const Extractor> extractors, const std::vector<Lane>& lanes);

  c10::Device device() const { return device_; }
  const Backbone& of(const Extractor& extractor) const { return *backbones_.at(extractor.network.get()); }

 private:
  c10::Device device_;
  std::map<const Network*, std::unique_ptr<Backbone>> backbones_;
};

// Runs batches on one thread. On a GPU each worker has a stream and a pinned buffer of its own, so one
// worker's upload overlaps another's computing. On the CPU there is one worker for each core.
class DeviceWorker {
 public:
  DeviceWorker(const LoadedNetworks& networks, std::span<const Extractor> extractors);

  // For each of the lane's extractors, features on the CPU.
  std::vector<Features> run(const Lane& lane, const Batch& batch);

 private:
  at::Tensor upload(const View& view, const Batch& batch);

  TensorPool pool_;
  const LoadedNetworks* networks_;
  std::span<const Extractor> extractors_;
  std::optional<c10::Stream> stream_;
  at::Tensor staging_;
};

}  // namespace reelmark
