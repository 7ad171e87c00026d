#include "train/flat_state.hpp"

#include <ATen/ATen.h>

namespace reelmark::train {
namespace {

enum Row : std::uint8_t { current, first_moment, second_moment, best };
constexpr std::array row_names = {"current.", "first_moment.", "second_moment.", "best."};

constexpr std::int64_t alignment = 64;

}  // namespace

FlatState::FlatState(const nn::NamedTensors& initial, Optimiser optimiser, c10::Device device)
    : optimiser_(std::move(optimiser)) {
  struct Order {
    bool is_statistic;
    int minus_layer;
    bool undecayed;
    Optimiser::Factors factors;
    auto operator<=>(const Order&) const = default;
  };
  std::multimap<Order, std::string> ordered;
  for (const auto& [name, tensor] : initial) {
    ordered.emplace(Order{.is_statistic = optimiser_.statistics.contains(name),
                          .minus_layer = optimiser_.layers.contains(name) ? -optimiser_.layers[name] : 0,
                          .undecayed = std::ranges::count(optimiser_.undecayed, name) > 0,
                          .factors = optimiser_.factors[name]},
                    name);
  }

  std::int64_t size = 0;
  for (const auto& [order, name] : ordered) {
    slots_.push_back({.name = name, .offset = size, .shape = initial.at(name).sizes().vec()});
    size += (initial.at(name).numel() + alignment - 1) / alignment * alignment;
    if (order.is_statistic) {
      const double momentum = optimiser_.statistics.at(name);
      if (statistics_.empty() || statistics_.back().momentum != momentum)
        statistics_.push_back({.begin = slots_.back().offset, .momentum = momentum});
      statistics_.back().end = size;
      continue;
    }
    const ParamGroup group{
        .begin = trained_,
        .lr_factor = order.factors.lr *
                     std::pow(optimiser_.layer_decay, order.minus_layer - ordered.begin()->first.minus_layer),
        .decay = order.undecayed ? 0 : order.factors.decay * optimiser_.weight_decay};
    if (groups_.empty() || groups_.back().lr_factor != group.lr_factor || groups_.back().decay != group.decay)
      groups_.push_back(group);
    groups_.back().end = trained_ = size;
  }

  rows_ = at::zeros({std::ssize(row_names), size}, device);
  gradient_ = at::zeros({size + 1}, device);  // The last value is the loss, so one all-reduce sums both.
  weights_ = named(rows_[current]);
  const nn::NamedTensors gradients = named(gradient_);
  for (const Slot& slot : slots_) {
    const at::Tensor& weight = weights_[slot.name].copy_(initial.at(slot.name));
    weight.requires_grad_(slot.offset < trained_).mutable_grad() = gradients.at(slot.name);
  }
}

nn::NamedTensors FlatState::named(const at::Tensor& row) const {
  nn::NamedTensors tensors;
  for (const auto& [name, offset, shape] : slots_)
    tensors[name] = row.narrow(0, offset, c10::multiply_integers(shape)).view(shape).detach();
  return tensors;
}

nn::NamedTensors FlatState::kept() const { return named(rows_[best]); }
void FlatState::keep() const { rows_[best].copy_(rows_[current]); }

nn::NamedTensors FlatState::all() const {
  nn::NamedTensors tensors;
  for (std::int64_t row = 0; row < rows_.size(0); ++row) {
    for (const auto& [name, tensor] : named(rows_[row])) tensors[row_names.at(row) + name] = tensor;
  }
  return tensors;
}

void FlatState::copy_from_root(const TensorSum& sum, const Group& group) const {
  if (!group.is_root()) rows_.zero_();
  for (const at::Tensor& row : rows_.unbind()) sum(row);
}

std::vector<Bucket> FlatState::buckets(std::size_t bytes) const {
  std::vector<Bucket> buckets(1);
  std::int64_t begin = 0;
  for (const Slot& slot : slots_) {
    if (slot.offset >= trained_) break;
    if (slot.offset > begin && (slot.offset - begin) * sizeof(float) >= bytes) {
      buckets.back().values = gradient_.slice(0, begin, slot.offset);
      buckets.emplace_back();
      begin = slot.offset;
    }
    buckets.back().weights.push_back(weights_.at(slot.name));
  }
  buckets.back().values = gradient_.slice(0, begin);
  return buckets;
}

at::Tensor FlatState::loss() const { return gradient_[-1]; }
bool FlatState::gradient_is_finite() const { return std::isfinite(gradient_.sum().item<double>()); }
void FlatState::clear_gradient() const { gradient_.zero_(); }

void FlatState::update(double lr, double loss_scale, std::size_t count) const {
  if (loss_scale != 1) gradient_.slice(0, 0, trained_).div_(loss_scale);
  if (optimiser_.clip_norm > 0) {
    const at::Tensor gradient = gradient_.slice(0, 0, trained_);
    gradient.mul_((optimiser_.clip_norm / (gradient.norm() + 1e-6)).clamp_max(1));
  }
  const at::Tensor counted = at::full({}, static_cast<double>(count), rows_.options());
  for (const ParamGroup& group : groups_) update(group, lr * group.lr_factor, counted);
  for (const auto& [begin, end, momentum] : statistics_)
    rows_[current].slice(0, begin, end).lerp_(gradient_.slice(0, begin, end), momentum);
  if (optimiser_.ema_decay > 0) rows_[best].lerp_(rows_[current], 1 - optimiser_.ema_decay);
}

void FlatState::update(const ParamGroup& group, double lr, const at::Tensor& count) const {
  const at::Tensor part = rows_.slice(1, group.begin, group.end);
  const at::Tensor gradient = gradient_.slice(0, group.begin, group.end);
  if (optimiser_.kind == Optimiser::Kind::sgd) {
    if (group.decay > 0) gradient.add_(part[current], group.decay);
    if (const double momentum = optimiser_.momentum; momentum > 0)
      gradient.add_(part[first_moment].mul_(momentum).add_(gradient), momentum);
    part[current].sub_(gradient, lr);
  } else if (optimiser_.kind == Optimiser::Kind::adam) {
    at::_fused_adam_({part[current]}, {gradient}, {part[first_moment]}, {part[second_moment]}, {}, {count},
                     lr, 0.9, 0.999, group.decay, 1e-8, false, false);
  } else {
    at::_fused_adamw_({part[current]}, {gradient}, {part[first_moment]}, {part[second_moment]}, {}, {count},
                      lr, 0.9, 0.999, group.decay, 1e-8, false, false);
  }
}

}  // namespace reelmark::train
