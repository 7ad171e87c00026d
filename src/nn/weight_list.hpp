#pragma once

#include <set>
#include <variant>

#include "nn/layers.hpp"

namespace reelmark::nn {

// How a weight is initialised for training from scratch.
struct Init {
  enum class Kind : std::uint8_t { constant, normal, uniform, given };

  Kind kind = Kind::constant;
  double scale = 0;

  static constexpr Init constant(double value) { return {.kind = Kind::constant, .scale = value}; }
  static constexpr Init normal(double stddev) { return {.kind = Kind::normal, .scale = stddev}; }
  static constexpr Init uniform(double bound) { return {.kind = Kind::uniform, .scale = bound}; }
  static constexpr Init given() { return {.kind = Kind::given}; }  // The weight's own pieces.
};

struct Weight {
  enum class Role : std::uint8_t {
    matrix,      // Or a convolution's kernel.
    vector,      // A bias, a layer norm's gain, a class token or a table of positions.
    batch_norm,  // Its gain or bias.
    statistic,   // Its running mean or variance.
    last_norm,   // The layer norm between the pooling and the head.
    constant     // It is never trained, and keeps its type unless that is a 16-bit float.
  };

  std::string name;
  // Its value, joined along the first axis. These may be unread views of a checkpoint.
  std::vector<at::Tensor> pieces;
  Init init;
  Role role = Role::matrix;
  int layer = 0;                    // 0 before the first block, and b + 1 in block b.
  std::vector<std::int64_t> shape;  // If this is empty, the pieces give it.
  double momentum = 0.1;            // How far a step moves a statistic towards the batch's.
};

// All of a network's weights. The same list is drawn, read for training, or frozen.
class WeightList {
 public:
  void add(Weight weight);
  // A weight with no stored value, for a network that is trained here.
  void add(std::string name, std::vector<std::int64_t> shape, Init init);
  // Layers with no stored values, initialised as in torch.nn.
  void add_linear(const std::string& name, std::int64_t outputs, std::int64_t inputs);
  void add_norm(const std::string& name, std::int64_t width);

  // freeze() will fold and pack this layer, and drop the weights that it is made of.
  void pack(std::variant<Linear, Convolution> layer) { layers_.push_back(std::move(layer)); }
  // freeze() will keep this layer's weights as they are too.
  void keep(const Linear& layer);
  // Our CPU kernels will multiply this layer in fp32 even in a bf16 network.
  void prefer_fp32(const Linear& layer) { in_fp32_.insert(layer.weight); }

  const std::vector<Weight>& all() const { return weights_; }
  const Weight& at(const std::string& name) const { return weights_[places_.at(name)]; }

  // draw() and read() return contiguous copies on the CPU, in fp32 except for constants.
  NamedTensors draw(std::uint64_t seed) const;
  NamedTensors read() const;
  // Throws InputError for a key under `prefix` that is not listed and contains none of `unused`.
  NamedTensors read(const Checkpoint& checkpoint, const std::string& prefix, const Names& unused) const;

  // Packs the weights for inference on a device, in a type. Each piece is freed as soon as it has been used.
  Context freeze(const at::TensorOptions& wanted) &&;

 private:
  std::vector<Weight> weights_;
  std::map<std::string, std::size_t> places_;
  std::vector<std::variant<Linear, Convolution>> layers_;
  std::set<std::string> kept_;
  std::set<std::string> in_fp32_;
};

// What comes before `anchor` in the key that ends with it. Throws InputError if there is none.
std::string prefix_before(const Checkpoint& checkpoint, const std::string& anchor);

}  // namespace reelmark::nn
