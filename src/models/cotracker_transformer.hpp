#pragma once

#include "transformer.hpp"

namespace reelmark::cotracker {

// Calls `work` with the start and end of each run of `count` items of `item_size`: as many as fit in
// `budget`, and at least one.
template <class Work>
void in_chunks(std::int64_t count, std::int64_t item_size, std::int64_t budget, const Work& work) {
  const std::int64_t step = std::max<std::int64_t>(1, budget / item_size);
  for (std::int64_t start = 0; start < count; start += step) work(start, std::min(start + step, count));
}

// Attends along each track, and across the tracks of each frame by way of a few virtual ones.
class Transformer {
 public:
  explicit Transformer(Parameters& weights);
  void prepare(const at::TensorOptions& options);

  // From [points, frames, token_width] to the same, working on about `chunk` tokens at a time.
  at::Tensor operator()(const at::Tensor& real, std::int64_t chunk) const;

 private:
  class Block {
   public:
    enum class Kind : std::uint8_t { self, cross };

    Block(Parameters& weights, const std::string& name, Kind kind);
    void prepare(const at::TensorOptions& options);
    // Both are [batch, tokens, token_width]. Only a cross block has a context.
    at::Tensor operator()(const at::Tensor& x, const at::Tensor& context = {}) const;

   private:
    at::Tensor attended(const at::Tensor& x, const at::Tensor& context) const;

    Kind kind_;
    LayerNorm context_norm_;
    Linear query_;  // In a self block, prepare() joins the keys and values to it.
    Linear key_value_;
    Linear projection_;
    Linear expand_;
    Linear contract_;
  };

  struct Layer {
    Block along_time;
    Block gather;
    Block among_virtual;
    Block scatter;
  };

  at::Tensor virtual_tracks_;
  std::vector<Layer> layers_;
};

}  // namespace reelmark::cotracker
