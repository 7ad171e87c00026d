#include <ATen/ATen.h>

#include "r2plus1d.hpp"

namespace reelmark::r2plus1d {
namespace {

// Tensor cores want widths that are multiples of this, and 45, 230, 460 and 921 are not.
constexpr std::int64_t sixteen_bit_channel_step = 8;

class TunableR2Plus1D final : public ListedTunable {
 public:
  TunableR2Plus1D(Structure structure, const TuningStart& start)
      : ListedTunable(start), structure_(std::move(structure)) {
    for (const Convolution& each : structure_.convolutions) {
      const double fan_out =
          static_cast<double>(each.weight.numel()) / static_cast<double>(each.weight.size(1));
      list(each.name + ".weight", {each.weight}, Role::matrix, each.layer,
           {.kind = Draw::Kind::normal, .scale = std::sqrt(2 / fan_out)});
      list(each.norm + ".weight", {each.gain}, Role::batch_norm, each.layer, {.scale = 1});
      list(each.norm + ".bias", {each.bias}, Role::batch_norm, each.layer, {});
      list(each.norm + ".running_mean", {each.mean}, Role::statistic, each.layer, {});
      list(each.norm + ".running_var", {each.variance}, Role::statistic, each.layer, {.scale = 1});
    }
  }

  int last_layer() const override { return structure_.block_count() + 1; }
  std::int64_t width() const override { return structure_.width; }
  std::string head_name() const override { return "fc"; }

  at::Tensor features(const TrainingPass& pass, const at::Tensor& clips) const override {
    return structure_.steps(clips.to(pass.type).contiguous(), convolutions(pass)).mean(1);
  }

  at::Tensor feature_map(const TrainingPass& pass, const at::Tensor& clips) const override {
    return structure_.map(clips.to(pass.type).contiguous(), convolutions(pass)).to(at::kFloat);
  }

 private:
  Structure::Convolve convolutions(const TrainingPass& pass) const {
    return [&](std::size_t index, const at::Tensor& x, const ops::Finish& finish) {
      const Convolution& layer = structure_.convolutions[index];
      // In place only on the batch norm's own output: on a view of it, autograd would copy the gradient.
      at::Tensor y = normalised(pass, layer, convolved(pass, layer, x));
      if (finish.residual.defined()) y.add_(finish.residual.permute({0, 3, 1, 2}));
      if (finish.activate) y.relu_();
      return y.permute({0, 2, 3, 1});
    };
  }

  static at::Tensor convolved(const TrainingPass& pass, const Convolution& layer, const at::Tensor& x) {
    const at::Tensor& weight = pass.weights.at(layer.name + ".weight");
    const std::int64_t outputs =
        round_up(weight.size(0), pass.type == at::kFloat ? 1 : sixteen_bit_channel_step);
    const std::int64_t inputs = x.size(3) / (layer.over == Convolution::Over::both ? 3 : 1);
    const at::Tensor kernel =
        layer.planar(weight, outputs, inputs).to(pass.type, false, true, at::MemoryFormat::ChannelsLast);
    const std::array paddings = {kernel.size(2) / 2, kernel.size(3) / 2};
    const at::Tensor input = x.permute({0, 3, 1, 2});
    const auto strides = layer.strides();
    if (kernel.size(2) * kernel.size(3) > 1) return at::conv2d(input, kernel, {}, strides, paddings);
    // oneDNN's gradient of a strided 1 x 1 kernel writes out of bounds if the channels are few (its issue
    // 6035).
    const at::Tensor thinned = input.slice(2, {}, {}, strides[0]).slice(3, {}, {}, strides[1]);
    return at::conv2d(thinned.contiguous(at::MemoryFormat::ChannelsLast), kernel);
  }

  at::Tensor normalised(const TrainingPass& pass, const Convolution& layer, const at::Tensor& y) const {
    const std::int64_t channels = layer.weight.size(0);
    const auto padded = [&](const char* part) {
      const at::Tensor& values = pass.weights.at(layer.norm + part);
      return channels == y.size(1) ? values : at::constant_pad_nd(values, {0, y.size(1) - channels});
    };
    const at::Tensor gain = padded(".weight");
    const bool own = static_cast<bool>(pass.observe);
    // With a momentum of 1, these come back as the batch's own statistics.
    const at::Tensor mean = own ? at::zeros_like(gain) : padded(".running_mean").detach();
    const at::Tensor variance = own ? at::zeros_like(gain) : padded(".running_var").detach();
    at::Tensor out =
        at::batch_norm(y, gain, padded(".bias"), mean, variance, own, 1, structure_.epsilon, true);
    if (own) {
      const bool single = y.numel() == y.size(1);  // Its unbiased variance would be NaN.
      pass.observe(layer.norm + ".running_mean", mean.narrow(0, 0, channels));
      pass.observe(layer.norm + ".running_var",
                   (single ? at::zeros_like(gain) : variance).narrow(0, 0, channels));
    }
    return out;
  }

  Structure structure_;
};

}  // namespace

std::unique_ptr<Tunable> make_tunable(const Structure& structure, const TuningStart& start) {
  return std::make_unique<TunableR2Plus1D>(structure, start);
}

}  // namespace reelmark::r2plus1d
