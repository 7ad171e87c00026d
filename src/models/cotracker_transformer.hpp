#pragma once

#include "models/layer_reader.hpp"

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
  Transformer(nn::WeightReader& reader, nn::WeightList& weights);

  // From [points, frames, token_width] to the same, working on about `chunk` tokens at a time.
  at::Tensor operator()(const nn::Context& context, const at::Tensor& real, std::int64_t chunk) const;

 private:
  struct Layer {
    nn::Block along_time;
    nn::Block gather;
    nn::Block among_virtual;
    nn::Block scatter;
  };

  std::string virtual_tracks_;
  std::vector<Layer> layers_;
};

}  // namespace reelmark::cotracker
