#pragma once

#include "models/vit_builder.hpp"

// What the codebases that several families share call their weights, and what their files show.
namespace reelmark::models {

VitKeys openai_keys();
VitKeys transformers_clip_keys();  // Also SigLIP's.
VitKeys transformers_vit_keys();   // Also VideoMAE's.

// The number of axes of the patches' kernel: 4 in an image model, 5 in a video model, and 0 if it is missing.
std::int64_t kernel_axes(const nn::WeightReader& reader, const VitKeys& keys = {});

// A teacher with DINO's head is the student's moving average. One without may be any frozen network.
bool is_dino_teacher(const nn::NamedTensors& tensors, const std::string& prefix);

// timm's config.json names no model type, and its weights always have one of two names.
bool has_own_timm_config(const nn::Checkpoint& checkpoint);

// What timm's config.json says of a network's structure. Each is empty if it does not say.
struct TimmConfig {
  explicit TimmConfig(const nn::WeightReader& reader);

  std::string name;
  std::string pooling;
  std::string activation;
  std::optional<std::int64_t> heads;
  Json rotary_grid;  // timm stretches the positions of a rotary code over this grid.

  // Whether there is no name, or one that has this part.
  bool may_be(std::string_view part) const { return name.empty() || has(part); }
  bool has(std::string_view part) const { return name.find(part) != std::string::npos; }
};

// Throws InputError if that file asks for something that the weights do not show and Reelmark does not
// compute.
// An activation that it states must be one of `activations`.
TimmConfig supported_timm_config(const nn::WeightReader& reader, const Names& activations = {"gelu"});

}  // namespace reelmark::models
