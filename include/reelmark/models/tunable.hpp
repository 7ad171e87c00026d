#pragma once

#include <ATen/core/Generator.h>

#include <functional>

#include "reelmark/weights/checkpoint.hpp"

namespace reelmark {

constexpr int finetuned_format = 1;  // Of a file of finetuned weights.

// One forward pass of training.
struct TrainingPass {
  const NamedTensors& weights;       // In fp32, on the clips' device.
  at::ScalarType type = at::kFloat;  // Of the products.
  // Batch norm uses the clips' own statistics, and gives this their mean and unbiased variance under the
  // names of the running ones, which it leaves alone. Without it, batch norm uses the running ones.
  std::function<void(const std::string& name, const at::Tensor& statistic)> observe;
  double drop_path = 0;     // Of the last block. It rises from 0 at the first.
  at::Generator generator;  // On the CPU, so that every device drops the same paths.
};

// A backbone as a differentiable function of its weights, which have the names of torchvision, of
// VideoMAE's authors or of CLIP, whatever the checkpoint's were.
class Tunable {
 public:
  struct Weight {
    enum class Role : std::uint8_t {
      matrix,      // Or a convolution's kernel.
      vector,      // A bias, a layer norm's gain, a class token or a table of positions.
      batch_norm,  // Its gain or bias.
      statistic,   // Its running mean or variance.
      last_norm    // The layer norm between the pooling and the head.
    };

    std::string name;
    at::Tensor value;  // A contiguous fp32 copy, on the CPU.
    Role role = Role::matrix;
    int layer = 0;  // 0 before the first block, b + 1 in block b, and last_layer() after the last.
  };

  Tunable() = default;
  Tunable(const Tunable&) = delete;
  Tunable& operator=(const Tunable&) = delete;
  virtual ~Tunable() = default;

  // Reads or draws them.
  virtual std::vector<Weight> weights() const = 0;
  virtual int last_layer() const = 0;
  virtual std::int64_t width() const = 0;
  virtual std::string head_name() const = 0;  // "fc" or "head".

  // From normalised fp32 clips [batch, frames, height, width, 3] to fp32 [batch, width].
  virtual at::Tensor features(const TrainingPass& pass, const at::Tensor& clips) const = 0;

  // Likewise to fp32 [batch, time, rows, columns, width], before any pooling. The cells tile the frame.
  virtual at::Tensor feature_map(const TrainingPass& pass, const at::Tensor& clips) const;
  // To be saved beside the weights and a head, so that a Model with no settings takes them for this network.
  virtual std::map<std::string, std::string> texts() const = 0;
};

}  // namespace reelmark
