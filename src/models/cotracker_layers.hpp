#pragma once

#include "models/layer_reader.hpp"

namespace reelmark::models::cotracker {

// CoTracker3 was published in one size.
constexpr std::array<std::int64_t, 4> stage_widths = {64, 96, 128, 128};
constexpr std::int64_t joined_width = stage_widths[0] + stage_widths[1] + stage_widths[2] + stage_widths[3];
constexpr std::int64_t feature_width = 128;
constexpr std::int64_t feature_stride = 4;

constexpr std::int64_t levels = 4;
constexpr std::int64_t patch_side = 7;
constexpr std::int64_t patch_samples = patch_side * patch_side;
constexpr std::int64_t correlation_width = patch_samples * patch_samples;
constexpr std::int64_t correlation_hidden = 384;
constexpr std::int64_t level_width = 256;
constexpr std::int64_t motion_octaves = 10;
// Two logits, the levels, and four steps with their sines and cosines.
constexpr std::int64_t input_width = 2 + levels * level_width + 4 * (1 + 2 * motion_octaves);
constexpr std::int64_t time_rows = 60;

constexpr std::int64_t depth = 3;
constexpr std::int64_t token_width = 384;
constexpr std::int64_t mlp_width = 1536;
constexpr std::int64_t heads = 8;
constexpr std::int64_t virtual_tracks = 64;

constexpr int helper_side = 6;

// A residual network with instance norms, which sees each frame alone.
class Encoder {
 public:
  Encoder(nn::WeightReader& reader, nn::WeightList& weights);

  // [frames, height, width, 3], from 0 to 255, to [frames, height / 4, width / 4, feature_width].
  at::Tensor operator()(const nn::Context& context, const at::Tensor& frames) const;

 private:
  struct Block {
    nn::Convolution first;
    nn::Convolution second;
    std::optional<nn::Convolution> shortcut;

    at::Tensor operator()(const nn::Context& context, const at::Tensor& x) const;
  };

  nn::Convolution stem_;
  std::vector<Block> blocks_;  // Two for each stage.
  nn::Convolution join_;
  nn::Convolution output_;
};

// Calls work(start, end) on chunks of the `count` items that fit in `budget`, with at least one item each.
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

}  // namespace reelmark::models::cotracker
