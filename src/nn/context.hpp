#pragma once

#include <ATen/core/Generator.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "nn/checkpoints/checkpoint.hpp"

// A network is one function of named weights, whether it is frozen or trained. Each layer looks at its
// Context: frozen weights take the packed and fused kernels, and any others take ATen's autograd.
namespace reelmark::nn {

// A frozen layer's weights, folded and laid out for the device that runs it.
struct PackedLayer {
  at::Tensor weight;
  at::Tensor bias;
  bool for_cpu_kernel = false;           // The weight is then flat, in the order that our CPU kernel reads.
  bool in_bf16 = false;                  // Whether that kernel is the dense one that multiplies in bf16.
  std::array<std::int64_t, 2> window{};  // A convolution's rows and columns, for that kernel.
};

using PackedLayers = std::map<std::string, PackedLayer>;  // By the name of the layer's weight.

// A network's weights on one device. Copies share them.
class Params {
 public:
  // Weights in fp32, which may be in training.
  Params(NamedTensors tensors) : tensors_(std::make_shared<NamedTensors>(std::move(tensors))) {}
  // Frozen weights, as WeightList::freeze makes them.
  Params(NamedTensors tensors, PackedLayers packed)
      : tensors_(std::make_shared<NamedTensors>(std::move(tensors))),
        packed_(std::make_shared<PackedLayers>(std::move(packed))) {}

  const at::Tensor& operator[](const std::string& name) const;
  // Null unless the layer with this weight has been packed.
  const PackedLayer* packed(const std::string& name) const;
  bool frozen() const { return packed_ != nullptr; }

 private:
  std::shared_ptr<const NamedTensors> tensors_;
  std::shared_ptr<const PackedLayers> packed_;
};

// Makes random values on the CPU, so that every device gets the same. It owns all that it uses.
using Draw = std::function<at::Tensor(const at::Generator&)>;
// Gives a draw's values on the network's device.
using Drawer = std::function<at::Tensor(const Draw&)>;

Drawer drawer_for(at::Generator generator, c10::Device device);

// What a forward pass does differently in training.
struct Training {
  // If this is set, batch norm uses the batch's own statistics. It reports their mean and unbiased variance
  // here, under the names of the running ones, which it leaves alone.
  std::function<void(const std::string& name, const at::Tensor& statistic)> observe;
  double drop_path = 0;  // The rate of the last block. It rises from 0 at the first.
  Drawer drawer;
  const NamedTensors* casts = nullptr;  // Some of the weights, already in the context's type.
  // A transformer computes as many of its blocks twice as it takes to keep its activations within this.
  std::size_t activation_bytes = SIZE_MAX;
};

struct Context {
  Params params;
  // The type of matrix products and convolutions. Norms and residual streams stay in fp32.
  at::ScalarType type = at::kFloat;
  Training training;
  // On a CPU, a frozen bf16 network has the type fp32, and only our kernels round their operands to bf16.
  bool bf16_kernels = false;
};

// The type of norms and residual streams, beside products in `type`. Tests run networks in fp64.
inline at::ScalarType stream_type(at::ScalarType type) { return type == at::kDouble ? type : at::kFloat; }

NamedTensors moved_to(NamedTensors tensors, c10::Device device);

// Waits for what this thread has queued on a GPU. Other threads' streams do not wait for it.
void synchronise(c10::Device device);

// PyTorch's generator, seeded from one of our streams.
at::Generator generator_for(std::uint64_t seed, std::string_view purpose, std::uint64_t index = 0);

}  // namespace reelmark::nn
