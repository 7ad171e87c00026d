#pragma once

#include <span>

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

// How much is worked on at once. It bounds the memory, and changes results only by rounding.
struct Chunks {
  std::int64_t frames;
  std::int64_t patches;  // Counted within one pyramid level.
  std::int64_t tokens;

  // Small chunks fit a CPU's caches, and large ones save a GPU kernel launches.
  static Chunks suiting(c10::Device device) {
    return device.is_cpu() ? Chunks{.frames = 1, .patches = 128, .tokens = 2048}
                           : Chunks{.frames = 8, .patches = 8192, .tokens = 65536};
  }
};

// Each level is [frames, rows, columns, feature_width], and half the size of the one before.
using Pyramid = std::vector<at::Tensor>;

enum class Direction : std::uint8_t { forward, backward };

// The network alone, with no resizing and no helper points.
class Network {
 public:
  explicit Network(nn::WeightReader& reader);
  // Call this after drawing random weights.
  void adjust_random_weights();
  void prepare(const at::TensorOptions& options, Chunks chunks);

  at::Tensor encoded(const at::Tensor& frames) const { return encoder_(*context_, frames); }
  // Each frame is [height, width, 3], from 0 to 255.
  Pyramid encode(std::span<const at::Tensor> frames) const;
  // From [points, (frame, x, y)] to [frames, points, (x, y, visibility logit, confidence logit)], on the
  // network's device. Whichever way the clip is played, frames are numbered and returned in its own order.
  at::Tensor follow(const Pyramid& pyramid, const at::Tensor& queries, int iterations,
                    Direction direction) const;

 private:
  at::Tensor correlations(const at::Tensor& level, const at::Tensor& frames, const at::Tensor& positions,
                          const at::Tensor& templates) const;

  nn::WeightList weights_;  // Until prepare() freezes them.
  std::optional<nn::Context> context_;
  Encoder encoder_;
  nn::Linear correlation_expand_;
  nn::Linear correlation_contract_;
  nn::Linear input_;
  Transformer transformer_;
  nn::Linear flow_head_;
  nn::Linear logit_head_;
  at::TensorOptions options_;
  Chunks chunks_{};
};

}  // namespace reelmark::models::cotracker
