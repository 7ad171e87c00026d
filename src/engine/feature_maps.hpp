#pragma once

#include "models/backbone.hpp"
#include "engine/extraction.hpp"
#include "engine/memory.hpp"

namespace reelmark {

// Exported programs give only pooled features.
bool gives_feature_maps(const Model& model);

// A frozen network's tokens, or its features at each place in the frame, on one device.
class FeatureMaps {
 public:
  // The view gives the normalisation.
  FeatureMaps(const Network& network, const View& view, c10::Device device);

  // From bytes [batch, frames, height, width, RGB] on the CPU to fp32 [batch, time, rows, columns, D] on the
  // device. Threads may call this at the same time.
  at::Tensor operator()(const at::Tensor& clips) const;
  // Each frame apart, from [frames, height, width, RGB] to [frames, rows, columns, D]. A video network sees
  // it held still.
  at::Tensor of_frames(const at::Tensor& frames) const;

 private:
  Network network_;
  View view_;
  c10::Device device_;
  FrozenNetwork loaded_;
  BatchLimit limit_{SIZE_MAX};
};

}  // namespace reelmark
