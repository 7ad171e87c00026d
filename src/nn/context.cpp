#include "nn/context.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/random.hpp"

namespace reelmark::nn {

Drawer drawer_for(at::Generator generator, c10::Device device) {
  return [generator = std::move(generator), device](const Draw& draw) {
    return draw(generator).to(device, /*non_blocking=*/true);
  };
}

const at::Tensor& Params::operator[](const std::string& name) const {
  const auto found = tensors_->find(name);
  TORCH_CHECK(found != tensors_->end(), "the network has no weight '", name, "'");
  return found->second;
}

const PackedLayer* Params::packed(const std::string& name) const {
  if (!frozen()) return nullptr;
  const auto found = packed_->find(name);
  return found != packed_->end() ? &found->second : nullptr;
}

NamedTensors moved_to(NamedTensors tensors, c10::Device device) {
  for (auto& [name, tensor] : tensors) tensor = tensor.to(device);
  return tensors;
}

void synchronise(c10::Device device) {
  if (!device.is_cpu()) c10::impl::VirtualGuardImpl(device.type()).getStream(device).synchronize();
}

at::Generator generator_for(std::uint64_t seed, std::string_view purpose, std::uint64_t index) {
  return at::detail::createCPUGenerator(RandomStream(seed, purpose, index).next());
}

}  // namespace reelmark::nn
