#pragma once

#include <ATen/ATen.h>

#include "helpers/files.hpp"
#include "helpers/tensors.hpp"
#include "models/model.hpp"

// The networks in tests/fixtures/models, and what torchvision and transformers compute with them.
namespace reelmark::test {

inline const Names reference_models = {
    "r2plus1d",         "videomae", "videomae_first_token", "videomae_pretrained",
    "videomae_authors", "dinov2",   "dinov2_swiglu"};

inline Model reference_model(const std::string& name) {
  // The authors' files have no config.
  const char* settings = name == "videomae_authors" ? "config.num_attention_heads = 2" : "";
  return {nn::open_checkpoint(fixture("models/" + name)), parse_toml(settings, "job.toml", {}), 0};
}

inline at::Tensor reference_clips() {
  return nn::read_safetensors(fixture("models/clips.safetensors")).at("clips");
}

inline at::Tensor reference_features(const std::string& name) {
  const Json rows = read_json_object(fixture("models/expected.json"))[name];
  return at::stack(
      {at::tensor(rows[0].get<std::vector<float>>()), at::tensor(rows[1].get<std::vector<float>>())});
}

}  // namespace reelmark::test
