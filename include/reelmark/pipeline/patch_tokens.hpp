#pragma once

#include <ATen/core/Tensor.h>

#include "reelmark/pipeline/extraction.hpp"

namespace reelmark {

class PatchEncoder;

// A network's patch tokens, on one device.
class PatchTokens {
 public:
  // The view gives the normalisation.
  PatchTokens(const Network& network, const View& view, c10::Device device);

  // From bytes [frames, height, width, RGB] on the CPU to fp32 [frames, rows, columns, D] on the device.
  at::Tensor operator()(const at::Tensor& frames) const;

 private:
  std::string name_;
  View view_;
  at::TensorOptions options_;
  std::shared_ptr<const PatchEncoder> encoder_;
};

}  // namespace reelmark
