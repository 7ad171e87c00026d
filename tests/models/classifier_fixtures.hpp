#pragma once

#include "models/layout_fixtures.hpp"

// The networks in tests/fixtures/classifiers, and what PyTorch computes with them.
namespace reelmark::test {

inline at::Tensor by_pytorch(const std::string& key) {
  return nn::read_safetensors(fixture("classifiers/expected.safetensors"))
      .at(key)
      .to(at::kFloat, false, true);
}

inline nn::Checkpoint small_vjepa() { return nn::open_checkpoint(fixture("classifiers/vjepa2")); }

inline at::Tensor logits_of(const Model& model, const at::Tensor& clips,
                            const at::TensorOptions& options = at::kFloat) {
  const FrozenNetwork network = model.load_with_classifier(options);
  return network.head->forward(network.context, network(clips.to(options.device()), network.head->input()));
}

}  // namespace reelmark::test
