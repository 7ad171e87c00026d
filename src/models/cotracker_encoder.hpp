#pragma once

#include <optional>

#include "parameters.hpp"
#include "reelmark/ops/ops.hpp"

namespace reelmark::cotracker {

// A residual network with instance norms, which sees each frame alone.
class Encoder {
 public:
  explicit Encoder(Parameters& weights);
  void prepare(const at::TensorOptions& options);

  // [frames, height, width, 3], from 0 to 255, to [frames, height / 4, width / 4, feature_width].
  at::Tensor operator()(const at::Tensor& frames) const;

 private:
  struct Convolution {
    at::Tensor weight;  // These two, until prepare() makes them a layer.
    at::Tensor bias;
    std::int64_t stride = 1;
    ops::Convolution layer;

    static Convolution take(Parameters& weights, const std::string& name, std::int64_t outputs,
                            std::int64_t inputs, std::int64_t kernel, std::int64_t stride = 1);
    void prepare(const at::TensorOptions& options);
    at::Tensor normalised(const at::Tensor& x) const;
  };

  struct Block {
    Convolution first;
    Convolution second;
    std::optional<Convolution> shortcut;

    at::Tensor operator()(const at::Tensor& x) const;
  };

  Convolution stem_;
  std::vector<Block> blocks_;  // Two for each stage.
  Convolution join_;
  Convolution output_;
};

}  // namespace reelmark::cotracker
