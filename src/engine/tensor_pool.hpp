#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::engine {

// While one lives, the CPU tensors that its thread frees are kept for the thread's next ones.
// A network asks for the same sizes batch after batch. Left to glibc, aligned blocks fragment the heap
// without bound, and large ones are mapped and faulted in afresh each time.
class TensorPool {
 public:
  TensorPool();
  TensorPool(const TensorPool&) = delete;
  TensorPool& operator=(const TensorPool&) = delete;
  ~TensorPool();

  // Routes LibTorch's allocations through the pools. Call it before other threads use LibTorch.
  static void install();

  // Gives back all that is kept.
  void clear() { spare_ = {}; }

 private:
  class Allocator;
  struct Release {
    void operator()(std::byte* block) const noexcept;
  };
  using Block = std::unique_ptr<std::byte, Release>;

  TensorPool* outer_;
  std::array<std::vector<Block>, 64> spare_;  // By the logarithm of their size.
};

}  // namespace reelmark::engine
