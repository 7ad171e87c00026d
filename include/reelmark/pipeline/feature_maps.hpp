#pragma once

#include <ATen/core/Tensor.h>
#include <functional>
#include "reelmark/pipeline/extraction.hpp"

namespace reelmark {

// Exported programs give only pooled features.
bool gives_feature_maps(const Model& model);

// A frozen network's features at each place in the frame, on one device.
class FeatureMaps {
 public:
  // The view gives the normalisation.
  FeatureMaps(const Network& network, const View& view, c10::Device device);

  // From bytes [batch, frames, height, width, RGB] on the CPU to fp32 [batch, time, rows, columns, D] on the
  // device. Threads may call this at the same time.
  at::Tensor operator()(const at::Tensor& clips) const { return map_(clips); }
  // Each frame apart, from [frames, height, width, RGB] to [frames, rows, columns, D]. A video network sees
  // it held still.
  at::Tensor of_frames(const at::Tensor& frames) const;

 private:
  std::function<at::Tensor(const at::Tensor&)> map_;
  std::int64_t least_frames_;
};

}  // namespace reelmark
