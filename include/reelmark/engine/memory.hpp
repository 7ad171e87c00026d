#pragma once

#include <ATen/core/Tensor.h>

#include <atomic>
#include <functional>

#include "reelmark/core/layers.hpp"

// What happens when a device runs out of memory: a batch shrinks, and where none can, the error names a key.
namespace reelmark::engine {

// The pixels in a batch before it shrinks. A GPU needs large batches to be busy, and a core wants its
// activations in its cache.
constexpr std::size_t batch_pixel_bytes(bool on_gpu) { return on_gpu ? 48 << 20 : 256 << 10; }

// Calls run(first, size) on the parts of `count` items, at most `limit` at a time. Where memory runs out,
// it halves `limit`, calls `recover` and tries again. If one item does not fit, that error is thrown.
void run_in_parts(std::size_t count, std::size_t& limit,
                  const std::function<void(std::size_t, std::size_t)>& run,
                  const std::function<void()>& recover);

// How many inputs a network takes at a time, which falls when memory runs out. Threads may share it.
class BatchLimit {
 public:
  explicit BatchLimit(std::size_t limit) : limit_(limit) {}
  BatchLimit(const BatchLimit& other) : limit_(other.limit_.load()) {}

  // Joins the results of `run` on parts of `inputs`, along the first axis.
  at::Tensor map(const at::Tensor& inputs, const std::function<at::Tensor(const at::Tensor&)>& run) const;

 private:
  mutable std::atomic<std::size_t> limit_;
};

constexpr const char* one_input_advice =
    "one input is too large, so lower the view's frames or crop, or give the model a 16-bit precision";

// If `error` says that a GPU ran out of memory, and does not yet say what to do, this adds the advice.
std::string with_memory_advice(const std::string& error, std::string_view advice);
// Likewise for an error that `work` throws.
void advising_on_memory(std::string_view advice, const std::function<void()>& work);

}  // namespace reelmark::engine
