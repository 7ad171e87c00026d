#pragma once

#include <functional>
#include <optional>

#include "architecture.hpp"
#include "reelmark/ops/ops.hpp"

// R(2+1)D-18's structure, with torchvision's names, which the frozen and the tunable network share.
// Activations stay [batch, time, height, width, channels], so every convolution is a channels-last 2-D one.
namespace reelmark::r2plus1d {

// With the batch norm that follows it.
struct Convolution {
  // `both` is TCLR's: 3 x 3 x 3, taking every other frame. Its three frames are laid side by side as
  // channels.
  enum class Over : std::uint8_t { space, time, both };

  std::string name;
  std::string norm;
  Over over = Over::space;
  std::int64_t stride = 1;
  int layer = 0;
  at::Tensor weight;
  at::Tensor gain;
  at::Tensor bias;
  at::Tensor mean;
  at::Tensor variance;

  std::array<std::int64_t, 2> strides() const { return {stride, over == Over::time ? 1 : stride}; }
  // A kernel of `weight`'s shape as [outputs, inputs, rows, columns], with channels of zeros up to these
  // counts.
  at::Tensor planar(const at::Tensor& kernel, std::int64_t outputs, std::int64_t inputs) const;
};

class Structure {
 public:
  // Runs a convolution, by its index, on [planes, rows, columns, channels].
  using Convolve = std::function<at::Tensor(std::size_t, const at::Tensor&, const ops::Finish&)>;

  explicit Structure(Parameters& weights);

  // From clips to [batch, time, rows, columns, width].
  at::Tensor map(const at::Tensor& clips, const Convolve& convolve) const;
  // From clips to fp32 [batch, time, width].
  at::Tensor steps(const at::Tensor& clips, const Convolve& convolve) const;
  Model::Cost cost(const View& view) const;
  int block_count() const { return static_cast<int>(blocks_.size()); }

  std::vector<Convolution> convolutions;  // The first takes the pixels.
  std::int64_t width = 0;
  double epsilon = 0;

 private:
  struct Block {
    std::vector<std::size_t> branch;
    std::optional<std::size_t> shortcut;
    std::int64_t time_stride = 1;
  };

  std::size_t take(Parameters& weights, Convolution convolution, const std::vector<std::int64_t>& shape);
  void take_block(Parameters& weights, const std::string& name, std::int64_t outputs, std::int64_t stride,
                  bool dilated);

  std::vector<std::size_t> stem_;
  std::vector<Block> blocks_;
};

inline std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step * step;
}

std::unique_ptr<Tunable> make_tunable(const Structure& structure, const TuningStart& start);

}  // namespace reelmark::r2plus1d
