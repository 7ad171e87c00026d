#pragma once

#include <shared_mutex>

#include "engine/batch_queue.hpp"
#include "engine/tensor_pool.hpp"

namespace reelmark::engine {

// The modules that are loaded on one device.
struct LoadedModules {
  explicit LoadedModules(c10::Device on) : device(on) {}

  c10::Device device;
  std::map<const Module*, Forward> forwards;
  // Workers share this lock while they compute. One that has run out of memory takes it exclusively.
  mutable std::shared_mutex turn;
};

// Runs batches on one thread. On a GPU each worker has its own stream and pinned buffer, so that one worker's
// upload overlaps another's computing. On the CPU there is one worker for each core.
class DeviceWorker {
 public:
  static constexpr std::size_t on_each_gpu = 2;

  explicit DeviceWorker(const LoadedModules& loaded);

  // Stores each input's outputs in its call. A batch that does not fit in memory is run in parts.
  void run(const QueuedBatch& batch);

 private:
  using Part = std::span<const QueuedBatch::Input>;

  at::Tensor upload(Part part);
  void run_part(Part part);

  TensorPool pool_;
  const LoadedModules* loaded_;
  std::optional<c10::Stream> stream_;
  at::Tensor staging_;
  bool is_short_of_memory_ = false;
  std::map<std::size_t, std::size_t> limits_;  // For each bucket, how many inputs fit in memory.
};

}  // namespace reelmark::engine
