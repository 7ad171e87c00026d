#include "reelmark/pipeline/patch_tokens.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>

#include "device_worker.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/pipeline/sharing.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {

PatchTokens::PatchTokens(const Network& network, const View& view, c10::Device device)
    : name_(network.name),
      view_(view),
      options_(at::device(device).dtype(type_of(network))),
      encoder_(network.model->load_patch_encoder(options_)) {}

at::Tensor PatchTokens::operator()(const at::Tensor& frames) const {
  // Our CPU kernels use one thread, so there the frames are dealt out, a few to a core's cache.
  const bool on_cpu = options_.device().is_cpu();
  const std::int64_t pixel_bytes = on_cpu ? 256 << 10 : 48 << 20;
  std::vector<at::Tensor> parts = frames.split(std::max<std::int64_t>(1, pixel_bytes / frames[0].numel()));
  {
    const std::size_t threads = on_cpu ? at::get_num_threads() : 1;
    const OneThreadEach one_each;
    parallel_for(parts.size(), threads, [&](std::size_t i) {
      const c10::NoGradGuard no_gradients;
      parts[i] = (*encoder_)(normalised(parts[i].to(options_.device()), view_).to(options_));
    });
  }
  at::Tensor tokens = at::cat(parts);
  if (!std::isfinite(tokens.sum().item<double>()))
    fail("the model {} gives NaN or infinity; in fp16, try precision = \"bf16\"", name_);
  return tokens;
}

}  // namespace reelmark
