#pragma once

#include "models/backbone.hpp"
#include "reelmark/engine/module.hpp"

namespace reelmark::engine {

// An exported network has them only if its output has rows and columns.
bool gives_feature_maps(const Model& model);

// A frozen network's features at each place in the frame, as the first layers of a module or of a training
// step.
class FeatureMaps {
 public:
  // The view gives the normalisation.
  FeatureMaps(const Network& network, const View& view, c10::Device device);

  // From bytes [batch, frames, height, width, RGB] to fp32 [batch, time, rows, columns, D] on the device.
  // Threads may call this at the same time.
  at::Tensor operator()(const at::Tensor& clips) const;

 private:
  Network network_;
  View view_;
  c10::Device device_;
  FrozenNetwork loaded_;
  BatchLimit limit_{SIZE_MAX};
};

// From one frame [height, width, RGB] to [rows, columns, D]. A video network sees the frame held still.
std::shared_ptr<const Module> frame_map_module(const Network& network, const View& view);

}  // namespace reelmark::engine
