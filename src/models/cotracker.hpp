#pragma once

#include <span>

#include "models/cotracker_layers.hpp"

namespace reelmark::models::cotracker {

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
