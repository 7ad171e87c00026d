#pragma once

#include "models/reference.hpp"
#include "reelmark/core/error.hpp"

// The networks in tests/fixtures/layouts, and what PyTorch computes with them.
namespace reelmark::test {

inline const Names layout_networks = {"r2plus1d", "tclr", "videomae", "mvd", "mvd_token", "umt",
                                      "viclip",   "clip", "resnet",   "r3d", "mc3",       "vindlu"};

inline bool is_convolutional(const std::string& name) {
  return std::ranges::count(Names{"r2plus1d", "tclr", "resnet", "r3d", "mc3"}, name) > 0;
}

inline nn::Checkpoint layout_checkpoint(const std::string& name) {
  return nn::open_checkpoint(fixture("layouts/" + name + ".safetensors"));
}

inline nn::NamedTensors layout_expected(const std::string& name) {
  return nn::read_safetensors(fixture("layouts/" + name + "_expected.safetensors"));
}

inline at::Tensor layout_clips(const std::string& name) {
  at::Tensor clips = nn::read_safetensors(fixture("layouts/clips.safetensors")).at("clips") / 64;
  if (is_convolutional(name)) return clips;
  // VindLU's authors' code takes only squares.
  return clips.slice(1, 0, 6).slice(2, 0, 16).slice(3, 0, name == "vindlu" ? 16 : 20).contiguous();
}

inline Model model_of(std::optional<nn::Checkpoint> checkpoint, const std::string& settings = "") {
  return {std::move(checkpoint), parse_toml(settings, "job.toml", {}), 0};
}

// The transformers here are too narrow for their width to tell their heads, and nothing in CLIP's file tells
// its activation.
inline Model layout_model(const std::string& name, const nn::Checkpoint& checkpoint,
                          const std::string& settings = "") {
  const std::string heads = is_convolutional(name) ? "" : "config.num_attention_heads = 2\n";
  return model_of(checkpoint,
                  heads + (name == "clip" ? "config.hidden_act = 'quick_gelu'\n" : "") + settings);
}

inline Model layout_model(const std::string& name) { return layout_model(name, layout_checkpoint(name)); }

inline double frozen_error(const Model& model, const std::string& name, at::ScalarType type = at::kFloat) {
  return relative_error(model.load(type)(layout_clips(name).to(type)).pooled,
                        layout_expected(name).at("features"));
}

}  // namespace reelmark::test
