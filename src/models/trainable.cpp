#include "reelmark/models/trainable.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include "parameters.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/random.hpp"

namespace reelmark {

void WeightList::add(std::string name, std::vector<std::int64_t> shape, Draw draw, double scale) {
  entries_.push_back({.name = std::move(name), .shape = std::move(shape), .draw = draw, .scale = scale});
}

void WeightList::add_linear(const std::string& name, std::int64_t outputs, std::int64_t inputs) {
  add(name + ".weight", {outputs, inputs}, Draw::uniform, 1 / std::sqrt(inputs));
  add(name + ".bias", {outputs}, Draw::uniform, 1 / std::sqrt(inputs));
}

void WeightList::add_norm(const std::string& name, std::int64_t width) {
  add(name + ".weight", {width}, Draw::constant, 1);
  add(name + ".bias", {width}, Draw::constant, 0);
}

NamedTensors WeightList::draw(std::uint64_t seed) const {
  NamedTensors weights;
  for (const auto& [name, shape, draw, scale] : entries_) {
    const at::Tensor& tensor = weights[name] = at::full(shape, scale, at::kFloat);
    if (draw == Draw::uniform) tensor.uniform_(-scale, scale, generator_for(seed, name));
    if (draw == Draw::normal) tensor.normal_(0, scale, generator_for(seed, name));
  }
  return weights;
}

NamedTensors WeightList::take(const Checkpoint& checkpoint, const std::string& prefix,
                              const Names& unused) const {
  const Setting no_config;
  Parameters stored(&checkpoint, prefix, no_config);
  NamedTensors weights;
  for (const Entry& entry : entries_)
    weights[entry.name] =
        stored.take(entry.name, entry.shape, Parameters::Init::zeros).to(at::kFloat, false, true);
  stored.fill(0);
  for (const std::string& key : stored.left_over()) {
    const auto is_in_key = [&](const std::string& part) { return key.find(part) != std::string::npos; };
    if (key.starts_with(prefix) && std::ranges::none_of(unused, is_in_key))
      fail<InputError>("{}: the weight '{}' has no place under these settings", checkpoint.path.string(),
                       key);
  }
  return weights;
}

std::string prefix_before(const Checkpoint& checkpoint, const std::string& anchor) {
  for (const auto& [key, tensor] : checkpoint.tensors) {
    if (("." + key).ends_with("." + anchor)) return key.substr(0, key.size() - anchor.size());
  }
  fail<InputError>("{}: the weight '{}' is missing", checkpoint.path.string(), anchor);
}

at::Tensor Layers::linear(const std::string& name, const at::Tensor& x) const {
  return at::linear(x.to(type), weights.at(name + ".weight").to(type), weights.at(name + ".bias").to(type));
}

at::Tensor Layers::norm(const std::string& name, const at::Tensor& x, double epsilon) const {
  return at::layer_norm(x.to(at::kFloat), {x.size(-1)}, weights.at(name + ".weight"),
                        weights.at(name + ".bias"), epsilon);
}

NamedTensors moved_to(NamedTensors tensors, c10::Device device) {
  for (auto& [name, tensor] : tensors) tensor = tensor.to(device);
  return tensors;
}

at::Generator generator_for(std::uint64_t seed, std::string_view purpose, std::uint64_t index) {
  return at::detail::createCPUGenerator(RandomStream(seed, purpose, index).next());
}

}  // namespace reelmark
