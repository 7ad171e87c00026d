#include "train/augment/operations.hpp"

#include <ATen/ATen.h>

#include <numbers>

namespace reelmark::train {
namespace {

using Kind = ColourChange::Kind;

at::Tensor grey(const at::Tensor& frames) {
  const std::vector<at::Tensor> rgb = frames.split(1, 1);
  return (rgb[0] * 0.299).add_(rgb[1], 0.587).add_(rgb[2], 0.114);
}

at::Tensor frame_means(const at::Tensor& frames) { return frames.mean({1, 2, 3}, true); }

at::Tensor blended(const at::Tensor& frames, const at::Tensor& base, double factor) {
  return (frames - base).mul_(factor).add_(base).clamp_(0, 255);
}

at::Tensor equalised(const at::Tensor& frames) {
  const at::Tensor values = frames.flatten(2).to(at::kLong);
  const at::Tensor counts = values.new_zeros({values.size(0), 3, 256})
                                .scatter_add_(2, values, values.new_ones({}).expand_as(values));
  const at::Tensor step = (values.size(2) - counts.gather(2, values.amax(2, true))).floor_divide(255);
  const at::Tensor table = (counts.cumsum(2) - counts + step.floor_divide(2)).floor_divide(step.clamp_min(1));
  return at::where(step > 0, table.clamp_max(255).gather(2, values), values)
      .to(at::kFloat)
      .view(frames.sizes());
}

at::Tensor smoothed(const at::Tensor& frames) {
  at::Tensor smooth = frames.clone();
  if (std::min(frames.size(2), frames.size(3)) < 3) return smooth;
  const at::Tensor inside = smooth.slice(2, 1, -1).slice(3, 1, -1);
  inside.mul_(4).add_(at::avg_pool2d(frames, 3, 1), 9).div_(13).round_();
  return smooth;
}

// The picture that Pillow's ImageEnhance blends with: blurred, black, grey or of one shade.
at::Tensor without(Kind kind, const at::Tensor& frames) {
  if (kind == Kind::sharpness) return smoothed(frames);
  if (kind == Kind::brightness) return frames.new_zeros({});
  const at::Tensor greys = grey(frames).round_();
  return kind == Kind::colour ? greys : frame_means(greys).round_();
}

at::Tensor hue_turned(const at::Tensor& frames, double turn) {
  const std::vector<at::Tensor> rgb = frames.split(1, 1);
  const at::Tensor value = at::maximum(at::maximum(rgb[0], rgb[1]), rgb[2]);
  const at::Tensor chroma = value - at::minimum(at::minimum(rgb[0], rgb[1]), rgb[2]);
  const at::Tensor scaled_hue =
      at::where(value == rgb[0], rgb[1] - rgb[2],
                at::where(value == rgb[1], rgb[2] - rgb[0] + 2 * chroma, rgb[0] - rgb[1] + 4 * chroma));
  const at::Tensor sixths = scaled_hue / chroma.clamp_min(1e-6) + 6 * turn;
  const at::Tensor place = (sixths + at::arange(5, 0, -2, frames.options()).view({3, 1, 1})).remainder_(6);
  return value - chroma * at::minimum(place, 4 - place).clamp_(0, 1);
}

}  // namespace

at::Tensor changed(const at::Tensor& frames, const ColourChange& change) {
  const auto up_to = [&](int max) { return static_cast<int>(change.strength * max); };
  switch (change.kind) {
    case Kind::equalise:
      return equalised(frames);
    case Kind::invert:
      return 255 - frames;
    case Kind::posterise:
      return frames - frames.remainder(16 << up_to(4));
    case Kind::solarise:
      return at::where(frames < 256 - up_to(256), frames, 255 - frames);
    case Kind::solarise_add:
      return at::where(frames < 128, frames + up_to(110), frames);
    default:
      return blended(frames, without(change.kind, frames),
                     1 + (change.lessens ? -0.9 : 0.9) * change.strength)
          .floor_();
  }
}

at::Tensor autocontrasted(const at::Tensor& frames) {
  const at::Tensor min = frames.amin({2, 3}, true);
  const at::Tensor range = frames.amax({2, 3}, true) - min;
  return at::where(range > 0, ((frames - min) * 255 / range).floor_(), frames);
}

at::Tensor warped(const at::Tensor& frames, const Affine& source) {
  const std::int64_t height = frames.size(2);
  const std::int64_t width = frames.size(3);
  const at::Tensor x = at::arange(width, frames.options()) + 0.5;
  const at::Tensor y = at::arange(height, frames.options()).unsqueeze(1) + 0.5;
  const at::Tensor grid = at::stack({(source[0] * x + source[1] * y + source[2]) * 2 / width - 1,
                                     (source[3] * x + source[4] * y + source[5]) * 2 / height - 1},
                                    -1);
  constexpr int bicubic = 2;
  constexpr int repeat_border = 1;
  // The frames share one grid, so they pass as channels of one picture.
  const at::Tensor sampled = at::grid_sampler(frames.reshape({1, -1, height, width}), grid.unsqueeze(0),
                                              bicubic, repeat_border, false);
  return sampled.view(frames.sizes()).round_().clamp_(0, 255).masked_fill_(grid.abs().amax(-1) > 1, 128);
}

Affine rotation(Size size, double degrees) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  return {cosine, -sine, x - cosine * x + sine * y, sine, cosine, y - sine * x - cosine * y};
}

at::Tensor jittered(const at::Tensor& frames, Jitter what, double amount) {
  if (what == Jitter::hue) return hue_turned(frames, amount);
  if (what == Jitter::brightness) return (frames * amount).clamp_(0, 255);
  return blended(frames, what == Jitter::saturation ? grey(frames) : frame_means(grey(frames)), amount);
}

}  // namespace reelmark::train
