#pragma once

#include <ATen/ATen.h>

#include <cmath>
#include <span>

#include "helpers/files.hpp"
#include "nn/checkpoints/checkpoint.hpp"

// The inputs and weights on which the authors' networks gave the numbers in tests/fixtures/golden. They come
// from a formula, so they need no files.
namespace reelmark::test {

// Doubles in [-1, 1): SplitMix64, seeded with the name's FNV-1a hash.
inline at::Tensor golden_uniform(const std::string& name, at::IntArrayRef shape) {
  std::uint64_t state = 0xcbf29ce484222325;
  for (const char byte : name) state = (state ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  at::Tensor values = at::empty(shape, at::kDouble);
  for (double& value : std::span(values.data_ptr<double>(), values.numel())) {
    std::uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    value = static_cast<double>((z ^ z >> 31) >> 40) * 0x1p-23 - 1;
  }
  return values;
}

// Every weight that checkpoint_keys.json lists for `network`, in fp32.
inline nn::NamedTensors golden_weights(const std::string& network) {
  const Json shapes = read_json_object(fixture("golden/checkpoint_keys.json")).at(network);
  nn::NamedTensors weights;
  for (const auto& [key, shape] : shapes.items()) {
    const at::Tensor u = golden_uniform(key, shape.get<std::vector<std::int64_t>>());
    if (u.dim() == 1) {
      u.mul_(0.1).add_(key.ends_with("weight") ? 1 : 0);
    } else {
      u.mul_(u.size(0) == 1 ? 0.5 : std::sqrt(3 / static_cast<double>(u[0].numel())));
    }
    weights[key] = u.to(at::kFloat);
  }
  return weights;
}

// Nested lists of numbers or booleans, as doubles.
inline at::Tensor golden_tensor(const Json& values) {
  if (values.is_boolean()) return at::scalar_tensor(values.get<bool>(), at::kDouble);
  if (values.is_number()) return at::scalar_tensor(values.get<double>(), at::kDouble);
  std::vector<at::Tensor> items;
  for (const Json& item : values) items.push_back(golden_tensor(item));
  return at::stack(items);
}

}  // namespace reelmark::test
