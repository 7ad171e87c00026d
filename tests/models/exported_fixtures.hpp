#pragma once

#include "helpers/exported.hpp"
#include "models/layout_fixtures.hpp"
#include "nn/checkpoints/exported_archive.hpp"
#include "nn/checkpoints/mappings.hpp"

namespace reelmark::test {

// The graphs of tools/fixtures/exported.py, and what their modules compute in PyTorch.
class Exported : public ::testing::Test {
 protected:
  // As that script's.
  static at::Tensor noise(at::IntArrayRef shape, std::int64_t salt = 0) {
    const at::Tensor places = at::arange(c10::multiply_integers(shape)) + 1000 * salt;
    return ((places * places % 65521 * 7919 + places * 31) % 2003 / 1001.0 - 1).view(shape);
  }

  static at::Tensor channels_last(const at::Tensor& values) { return values.movedim(1, -1); }
  static at::Tensor clips_of(std::int64_t count = 3, std::int64_t frames = 4, std::int64_t height = 32,
                             std::int64_t width = 32) {
    return channels_last(noise({count, 3, frames, height, width}));
  }

  static at::Tensor tokens_of(const Model& model, const at::Tensor& clips, at::ScalarType type = at::kFloat) {
    const FrozenNetwork network = model.load(type);
    const c10::InferenceMode inference;
    return network(clips, Output::tokens).tokens;
  }

  nn::Checkpoint checkpoint(const std::string& name) const {
    return nn::open_checkpoint(exported_file(here, name));
  }
  Model model(const std::string& name, const std::string& settings = "") const {
    return model_of(checkpoint(name), settings);
  }
  std::string refusal(const nn::Checkpoint& given, const std::string& settings = "") const {
    return message_of<InputError>([&] { Model(given, here.toml(settings), 0); });
  }

  // A state dict with this graph.
  Model with_graph(const std::string& name, const nn::NamedTensors& state,
                   const std::string& settings = "") const {
    nn::write_safetensors(here / "state.safetensors", {.tensors = state});
    return {
        nn::open_checkpoint(here / "state.safetensors"),
        here.toml(fmt::format("graph = '{}'\n{}", exported_file(here, name).filename().string(), settings)),
        0};
  }

  nn::NamedTensors state_dict(const std::string& name, const std::string& prefix = "") const {
    nn::NamedTensors state;
    for (const auto& [key, tensor] : checkpoint(name).tensors) {
      if (!key.starts_with(nn::graph_constant_prefix)) state[prefix + key] = nn::aligned(tensor).clone();
    }
    return state;
  }

  Scratch here;
  nn::NamedTensors expected = nn::read_safetensors(fixture("exported/expected.safetensors"));
};

}  // namespace reelmark::test
