#include "nn/pixels.hpp"

#include <ATen/ATen.h>

#include "nn/kernels.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {
namespace {

at::Tensor cut_into_patches(at::Tensor clips, std::int64_t tubelet, std::int64_t patch) {
  while (clips.size(1) % tubelet != 0) clips = at::cat({clips, clips.slice(1, -1)}, 1);
  const std::int64_t rows = clips.size(2) / patch;
  const std::int64_t columns = clips.size(3) / patch;
  const at::Tensor patches = clips.slice(2, 0, rows * patch)
                                 .slice(3, 0, columns * patch)
                                 .reshape({clips.size(0), -1, tubelet, rows, patch, columns, patch * 3})
                                 .permute({0, 1, 3, 5, 2, 4, 6});
  return patches.flatten(4).contiguous();
}

}  // namespace

Pixels::Pixels(at::Tensor bytes, const View& view) : values_(std::move(bytes)), reverses_channels_(view.bgr) {
  TORCH_CHECK(values_.scalar_type() == at::kByte, "expected bytes");
  for (std::size_t channel = 0; channel < 3; ++channel) {
    scale_[channel] = 1 / (255 * view.std[channel]);
    shift_[channel] = -view.mean[channel] / view.std[channel];
  }
}

Pixels Pixels::whole_tubelets(std::int64_t tubelet) const {
  Pixels kept = *this;
  if (const std::int64_t frames = values_.size(1); frames > tubelet)
    kept.values_ = values_.slice(1, 0, frames - frames % tubelet);
  return kept;
}

at::Tensor Pixels::normalised_by_aten() const {
  if (values_.is_floating_point()) return values_;
  const at::Tensor affine =
      at::stack({at::tensor(at::ArrayRef<double>(scale_)), at::tensor(at::ArrayRef<double>(shift_))})
          .to(values_.device(), at::kFloat);
  // Whole rows at a time: a last axis of three would not vectorise.
  const at::Tensor by_row = affine.repeat({1, values_.size(-2)});
  const at::Tensor ordered = reverses_channels_ ? values_.flip(-1) : values_;
  return ordered.flatten(-2).to(at::kFloat).mul_(by_row[0]).add_(by_row[1]).view(values_.sizes());
}

at::Tensor Pixels::patches(std::int64_t tubelet, std::int64_t patch, at::ScalarType type) const {
  const auto reference = [&] { return cut_into_patches(normalised_by_aten().to(type), tubelet, patch); };
  const auto kernel = [&] {
    return gpu::bytes_to_patches(values_, scale_, shift_, reverses_channels_, tubelet, patch, type);
  };
  if (values_.is_cpu() || values_.is_floating_point()) return reference();
  const Shape shape{values_, {tubelet, patch, static_cast<std::int64_t>(type), reverses_channels_ ? 1 : 0}};
  return passes_self_check("the patch kernel", shape, reference, kernel) ? kernel() : reference();
}

}  // namespace reelmark::nn
