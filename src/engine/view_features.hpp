#pragma once

#include "models/backbone.hpp"
#include "engine/extraction.hpp"
#include "engine/memory.hpp"
#include "engine/on_devices.hpp"
#include "video/clips.hpp"

namespace reelmark {

// A frozen network on a rank's devices, for work that takes one video at a time.
class ViewFeatures {
 public:
  ViewFeatures(const Network& network, const View& view, const Placement& placement);

  // fp32 [inputs, D] on the CPU, from the view's clips as they are or played backwards. Thread-safe.
  at::Tensor operator()(const Clips& clips, bool backwards, std::size_t worker) const;
  // The same from bytes [inputs, frames, height, width, RGB].
  at::Tensor operator()(const at::Tensor& bytes, bool backwards, std::size_t worker) const;

  std::int64_t batch_size() const { return batch_size_; }

 private:
  struct Loaded {
    c10::Device device;
    FrozenNetwork frozen;
  };

  View view_;
  std::int64_t batch_size_;
  BatchLimit limit_;
  OnDevices<Loaded> networks_;
};

}  // namespace reelmark
