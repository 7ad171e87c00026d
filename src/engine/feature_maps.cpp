#include "engine/feature_maps.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>

#include "core/threads.hpp"
#include "engine/sharing.hpp"
#include "models/model.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::engine {

bool gives_feature_maps(const Model& model) { return model.traits().has_feature_maps; }

FeatureMaps::FeatureMaps(const Network& network, const View& view, c10::Device device)
    : network_(network),
      view_(view),
      device_(device),
      loaded_(network.model->for_patch_tokens().load(at::device(device).dtype(network.type()))) {}

at::Tensor FeatureMaps::operator()(const at::Tensor& clips) const {
  const bool per_frame = network_.model->is_image_model();
  const at::Tensor items = per_frame ? clips.flatten(0, 1).unsqueeze(1) : clips;
  // Our CPU kernels use one thread each, so the threads take parts that are small enough for a core's cache.
  const auto pixel_bytes = static_cast<std::int64_t>(batch_pixel_bytes(!device_.is_cpu()));
  std::vector<at::Tensor> parts = items.split(std::max<std::int64_t>(1, pixel_bytes / items[0].numel()));
  {
    const std::size_t threads = device_.is_cpu() ? at::get_num_threads() : 1;
    const OneThreadEach one_each;
    parallel_for(parts.size(), threads, [&](std::size_t i) {
      const c10::NoGradGuard no_gradients;
      parts[i] = limit_.map(parts[i], [&](const at::Tensor& part) {
        return loaded_({part.to(device_), view_}, Output::tokens).tokens;
      });
    });
  }
  const at::Tensor tokens = at::cat(parts);
  if (!std::isfinite(tokens.sum().item<double>()))
    fail("the model {} gives NaN or infinity; in fp16, try precision = \"bf16\"", network_.name);
  return tokens.flatten(0, 1).unflatten(0, {clips.size(0), -1});
}

std::shared_ptr<const Module> frame_map_module(const Network& network, const View& view) {
  const Model& model = *network.model;
  int frames = model.family() == Model::Family::video_transformer ? 2 : 1;  // One tubelet.
  if (model.traits().is_exported && !model.is_image_model()) frames = view.frames;
  Module module = Module::of(network, [=](c10::Device device) -> Forward {
    return [=, backbone = FeatureMaps(network, view, device)](const Batch& batch) {
      const at::Tensor maps = backbone(batch.values.unsqueeze(1).expand({-1, frames, -1, -1, -1}));
      return std::vector{maps.size(1) == 1 ? maps.squeeze(1) : maps.mean(1)};
    };
  });
  module.batch_size = 0;  // The model's counts clips.
  return std::make_shared<Module>(std::move(module));
}

}  // namespace reelmark::engine
