#pragma once

#include "nn/context.hpp"

namespace reelmark::train {

// A training pass as a CUDA graph. A pass has thousands of short kernels, and a GPU finishes them faster than
// a thread can launch them one by one.
class CapturedPass {
 public:
  // Runs forwards and backwards, adds to the gradients, and returns the loss. Apart from what its inputs and
  // its drawer give, it must do the same on the same memory every time.
  using Pass = std::function<at::Tensor(at::TensorList inputs, const nn::Drawer& drawer)>;

  // Captures the pass, and checks the graph against it on these inputs. The gradients must be zero, and are
  // zero again afterwards. Empty if the pass overflows, since that leaves nothing to compare.
  // Throws Unusable if CUDA refuses the graph, or it does not fit in memory or gives other gradients.
  static std::optional<CapturedPass> of(const Pass& pass, at::TensorList inputs,
                                        const at::Generator& generator, at::TensorList gradients);

  struct Unusable : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  // The inputs have the shapes of the first ones. The loss is valid until the next call.
  at::Tensor operator()(at::TensorList inputs, const at::Generator& generator) const;

 private:
  std::vector<at::Tensor> inputs_;
  std::vector<std::pair<nn::Draw, at::Tensor>> draws_;  // Each with the place that the graph reads it from.
  std::function<void()> replay_;
  at::Tensor loss_;
};

}  // namespace reelmark::train
