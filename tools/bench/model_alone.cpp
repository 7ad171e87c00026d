// The rate of a network alone: from a batch of bytes that is already on the device to pooled features.
#include <ATen/ATen.h>
#include <c10/core/InferenceMode.h>

#include "core/files.hpp"
#include "engine/tensor_pool.hpp"
#include "measuring.hpp"
#include "models/model.hpp"
#include "nn/gpu_modes.hpp"
#include "reelmark/engine/network.hpp"

namespace reelmark::bench {

using namespace tasks;
namespace {

// [batch, frames, height, width, RGB], from a file that holds nothing else.
at::Tensor read_pixels(const Setting& settings) {
  std::vector<std::int64_t> shape;
  for (const Setting& length : settings.at("shape").items()) shape.push_back(length.integer(1));
  std::string bytes = read_bytes(settings.at("pixels").text());
  return at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte).view(shape).clone();
}

Json measure(const Setting& settings) {
  const c10::Device device(settings.at("device").text());
  const at::ScalarType type = scalar_type(settings.at("precision").choice({"fp32", "fp16", "bf16"}));
  configure_torch({});
  const nn::CudnnBenchmarkScope as_in_extraction;
  const at::Tensor pixels = read_pixels(settings).to(device);

  const Model model(nn::open_checkpoint(settings.at("weights").text()), Setting{}, 0);
  const FrozenNetwork network = model.load(at::device(device).dtype(type));
  const auto features = [&] {
    const c10::InferenceMode inference;
    // The copy waits for the device, so the clock counts only finished work.
    return network({pixels, model.default_view()}).pooled.cpu();
  };

  // The fast paths check and tune themselves on the first batch.
  const Stopwatch clock;
  features();
  const double first_batch_seconds = clock.seconds();
  const double batches =
      rate_of(settings.at("threads").integer(1), settings.at("seconds").number(0, 3600), [&] {
        // As in extraction, each thread reuses its tensors' memory.
        return [&features, pool = std::make_unique<TensorPool>()] { features(); };
      });
  const at::Tensor tuned = features().contiguous();
  return {{"inputs_per_second", batches * static_cast<double>(pixels.size(0))},
          {"first_batch_seconds", first_batch_seconds},
          {"features", std::vector(tuned.data_ptr<float>(), tuned.data_ptr<float>() + tuned.numel())}};
}

}  // namespace
}  // namespace reelmark::bench

int main(int count, char** arguments) {
  return reelmark::bench::print_measured(count, arguments, reelmark::bench::measure);
}
