#pragma once

#include <ATen/core/Tensor.h>

#include "reelmark/video/view.hpp"

namespace reelmark {

// In fp32, whatever the network computes in.
struct Features {
  at::Tensor pooled;  // [batch, D]: what the published classifier's last layer sees.
  at::Tensor steps;   // [batch, time, D]
};

// A frozen network. Constructing one only collects and checks its weights, which is cheap.
class Backbone {
 public:
  Backbone() = default;
  Backbone(const Backbone&) = delete;
  Backbone& operator=(const Backbone&) = delete;
  virtual ~Backbone() = default;

  virtual View default_view() const = 0;
  virtual int smallest_crop() const = 0;

  // Folds the weights and copies them to a device and a type. Call once, before forward().
  virtual void prepare(const at::TensorOptions& options) = 0;

  // `clips` is normalised, [batch, frames, height, width, 3]. Threads may call this at the same time.
  virtual Features forward(const at::Tensor& clips) const = 0;
};

// A frozen network that gives a token for each patch of a frame.
class PatchEncoder {
 public:
  PatchEncoder() = default;
  PatchEncoder(const PatchEncoder&) = delete;
  PatchEncoder& operator=(const PatchEncoder&) = delete;
  virtual ~PatchEncoder() = default;

  // `frames` is normalised, [batch, height, width, 3], in the encoder's type and on its device. Gives fp32
  // [batch, rows, columns, D], after the final norm. Threads may call this at the same time.
  virtual at::Tensor operator()(const at::Tensor& frames) const = 0;
};

}  // namespace reelmark
