#pragma once

#include "reelmark/weights/checkpoint.hpp"

// Networks that are trained here are functions of named tensors, so that one loop can train any of them.
namespace reelmark {

// The names and shapes of a network's weights, and how they start.
class WeightList {
 public:
  enum class Draw : std::uint8_t { constant, uniform, normal };

  // `scale` is the value, the bound or the deviation.
  void add(std::string name, std::vector<std::int64_t> shape, Draw draw, double scale);
  // As PyTorch's own layers start.
  void add_linear(const std::string& name, std::int64_t outputs, std::int64_t inputs);
  void add_norm(const std::string& name, std::int64_t width);

  NamedTensors draw(std::uint64_t seed) const;
  // In fp32. Under `prefix`, a key that is not listed must contain one of `unused`. Throws InputError.
  NamedTensors take(const Checkpoint& checkpoint, const std::string& prefix,
                    const std::vector<std::string>& unused) const;

 private:
  struct Entry {
    std::string name;
    std::vector<std::int64_t> shape;
    Draw draw;
    double scale;
  };

  std::vector<Entry> entries_;
};

// What comes before `anchor` in the key that ends with it. Throws InputError if there is none.
std::string prefix_before(const Checkpoint& checkpoint, const std::string& anchor);

// Layers by name. Products are in `type`, and norms in fp32.
struct Layers {
  const NamedTensors& weights;
  at::ScalarType type = at::kFloat;

  const at::Tensor& operator[](const std::string& name) const { return weights.at(name); }
  at::Tensor linear(const std::string& name, const at::Tensor& x) const;
  at::Tensor norm(const std::string& name, const at::Tensor& x, double epsilon) const;
};

NamedTensors moved_to(NamedTensors tensors, c10::Device device);

// PyTorch's generator, seeded from one of our streams.
at::Generator generator_for(std::uint64_t seed, std::string_view purpose, std::uint64_t index = 0);

}  // namespace reelmark
