#include "reelmark/engine/module.hpp"

#include "models/model.hpp"
#include "models/pooling.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::engine {

Inputs::Inputs(const at::Tensor& values, const View& pixels, std::vector<Arguments> each)
    : originals(values.size(0)),
      shape(values.sizes().slice(1).vec()),
      type(values.scalar_type()),
      view(pixels),
      arguments(std::move(each)) {
  std::iota(originals.begin(), originals.end(), 0);
  copy = [all = values.contiguous(), bytes = bytes_each()](int index, std::uint8_t* out) {
    std::memcpy(out, static_cast<const std::uint8_t*>(all.const_data_ptr()) + index * bytes, bytes);
  };
}

Inputs::Inputs(Clips clips, const View& pixels)
    : shape{pixels.frames, pixels.crop.height, pixels.crop.width, rgb_bytes}, view(pixels) {
  for (int input = 0; input < view.inputs(); ++input) originals.push_back(clips.original_of(input));
  copy = std::bind_front(&Clips::copy_input, std::make_shared<const Clips>(std::move(clips)));
}

at::Tensor Outputs::stacked(std::size_t output) const {
  std::vector<at::Tensor> parts;
  for (const std::vector<at::Tensor>& input : rows) parts.push_back(input.at(output));
  return at::stack(parts);
}

Module Module::of(const Network& network, std::function<Forward(c10::Device)> load) {
  return {.name = network.name,
          .load = std::move(load),
          .precision = network.precision,
          .weight_bytes = network.model->loaded_bytes(network.type()),
          .batch_size = network.batch_size,
          .fails_alone = network.fails_alone};
}

std::shared_ptr<const Module> pooled_module(const Network& network) {
  return std::make_shared<Module>(Module::of(network, [network](c10::Device device) -> Forward {
    return [frozen = network.model->load(at::device(device).dtype(network.type())),
            layer = network.last_layer(), pooling = network.pooling](const Batch& batch) {
      const Features features =
          frozen.backbone->features_at(frozen.context, {batch.values, batch.view},
                                       output_for(pooling, Output::pooled), std::array{layer})[0];
      return std::vector{repooled(features, pooling).pooled};
    };
  }));
}

void Module::require_finite(std::span<const float> values, const std::filesystem::path& video) const {
  if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return;
  const std::string cause = fmt::format(
      "the model {} gives NaN or infinity for {}{}", name, video.string(),
      precision == "fp16" ? "; it may overflow fp16, so give the model precision = \"bf16\"" : "");
  if (fails_alone) throw ModuleFailure(cause);
  throw std::runtime_error(cause);
}

}  // namespace reelmark::engine
