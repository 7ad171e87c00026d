#include "reelmark/pipeline/feature_maps.hpp"
#include <ATen/core/grad_mode.h>
#include "device_worker.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/models/trainable.hpp"
#include "reelmark/models/tunable.hpp"
#include "reelmark/pipeline/patch_tokens.hpp"

namespace reelmark {

bool gives_feature_maps(const Model& model) {
  return model.patch_shape() || model.family() != Model::Family::other;
}

FeatureMaps::FeatureMaps(const Network& network, const View& view, c10::Device device)
    : least_frames_(network.model->family() == Model::Family::transformer ? 2 : 1) {
  if (network.model->patch_shape()) {
    map_ = [tokens = PatchTokens(network, view, device)](const at::Tensor& clips) {
      return tokens(clips.flatten(0, 1)).unflatten(0, {clips.size(0), clips.size(1)});
    };
    return;
  }
  const std::shared_ptr<const Tunable> tunable = network.model->tunable();
  NamedTensors weights;
  for (const Tunable::Weight& weight : tunable->weights()) weights[weight.name] = weight.value.to(device);
  map_ = [tunable, weights, view, device, type = type_of(network)](const at::Tensor& clips) {
    const at::NoGradGuard no_gradients;
    return tunable->feature_map({.weights = weights, .type = type}, normalised(clips.to(device), view));
  };
}

at::Tensor FeatureMaps::of_frames(const at::Tensor& frames) const {
  return map_(frames.unsqueeze(1).expand({-1, least_frames_, -1, -1, -1})).mean(1);
}

}  // namespace reelmark
