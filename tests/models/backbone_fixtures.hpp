#pragma once

#include "models/classifier_fixtures.hpp"

// The networks in tests/fixtures/backbones, and what their authors' code, transformers or timm makes of them.
namespace reelmark::test {

struct BackboneCase {
  std::string name;
  std::string architecture;
  int heads =
      0;  // These networks are too narrow for their width to tell, so a file without a config needs it.
  std::array<std::int64_t, 3> size = {2, 16, 16};  // Of the clips that have `early` and `gradient` too.
  std::string settings;
  int early = 1;

  nn::Checkpoint checkpoint() const {
    return nn::open_checkpoint(fixture("backbones/" + name + (heads > 0 ? ".safetensors" : "")));
  }
  Model model(const nn::Checkpoint& weights, const std::string& more = "") const {
    return model_of(weights, (heads > 0 ? fmt::format("config.num_attention_heads = {}\n", heads) : "") +
                                 settings + more);
  }
  Model model() const { return model(checkpoint()); }

  static const nn::NamedTensors& all_expected() {
    static const nn::NamedTensors all = nn::read_safetensors(fixture("backbones/expected.safetensors"));
    return all;
  }
  at::Tensor clips() const {
    const at::Tensor all = all_expected().at("clips");
    return all.slice(1, 0, size[0]).slice(2, 0, size[1]).slice(3, 0, size[2]).contiguous() / 64;
  }
  // Undefined if the network has no such output, or was not run at this size.
  at::Tensor expected(const std::string& output) const {
    const auto found =
        all_expected().find(fmt::format("{}/{}x{}x{}/{}", name, size[0], size[1], size[2], output));
    return found != all_expected().end() ? found->second : at::Tensor();
  }
};

inline const std::vector<BackboneCase> backbone_cases = {
    {"vit", "vit"},
    {"timm_vit", "vit"},
    {"timm_deit3", "vit"},
    {"timm_clip", "vit"},
    {"timm_gap", "vit"},
    {"dinov2_registers", "dinov2_with_registers"},
    {"timm_dinov2_registers", "dinov2_with_registers"},
    {"meta_dinov2_registers", "dinov2_with_registers", 2},
    {"dinov3", "dinov3"},
    {"timm_dinov3", "dinov3"},
    {"meta_dinov3", "dinov3", 2},
    {"meta_dinov3_7b", "dinov3", 2},
    {"siglip", "siglip"},
    {"siglip_classifier", "siglip"},
    {"siglip_naflex", "siglip"},
    {"timm_siglip", "siglip"},
    {"pe_core", "perception_encoder", 2},
    {"pe_spatial", "perception_encoder", 2},
    {"timm_pe_core", "perception_encoder"},
    {"vjepa", "vjepa", 2, {4, 16, 16}},
    {"vjepa2_1", "vjepa2_1", 1, {4, 32, 48}, "", 6},
    {"internvideo2", "internvideo2", 2, {3, 16, 16}, "config.image_size = 16\n"},
    {"videomae_v2", "videomae", 2, {4, 16, 16}}};

inline BackboneCase backbone_case(std::string_view name) {
  return *std::ranges::find(backbone_cases, name, &BackboneCase::name);
}

}  // namespace reelmark::test
