#include "parameters.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "reelmark/support/error.hpp"
#include "reelmark/support/random.hpp"

namespace reelmark {
namespace {

constexpr std::string_view outside = "../";

}  // namespace

std::string Parameters::key_of(const std::string& name) const {
  if (!name.starts_with(outside)) return prefix_ + name;
  const std::size_t dot = prefix_.size() < 2 ? std::string::npos : prefix_.rfind('.', prefix_.size() - 2);
  return prefix_.substr(0, dot + 1) + name.substr(outside.size());
}

bool Parameters::has(const std::string& name) const {
  return checkpoint_ != nullptr && checkpoint_->tensors.contains(key_of(name));
}

void Parameters::refuse(const std::string& name, std::string_view variant) const {
  if (!has(name)) return;
  fail<InputError>("{}: has the weight '{}', and {} is not supported", checkpoint_->path.string(),
                   key_of(name), variant);
}

std::string Parameters::beside(const std::string& name) const {
  const std::string outer = std::string(outside) + name;
  return !has(name + ".weight") && (has(outer + ".weight") || has(outer + ".bias")) ? outer : name;
}

at::Tensor Parameters::take(const std::string& name, const std::vector<std::int64_t>& shape, Init init) {
  const std::string key = key_of(name);
  if (checkpoint_ == nullptr)
    return (taken_[key] = {.tensor = at::empty(shape, at::kFloat), .init = init}).tensor;
  const std::string file = checkpoint_->path.string();
  if (!has(name)) fail<InputError>("{}: the weight '{}' is missing", file, key);
  const at::Tensor& tensor = checkpoint_->tensors.at(key);
  if (tensor.sizes() != shape) {
    fail<InputError>("{}: the weight '{}' has shape {}; expected {}", file, key, tensor.sizes().vec(), shape);
  }
  if (!tensor.is_floating_point()) fail<InputError>("{}: the weight '{}' is not floating-point", file, key);
  taken_[key] = {.tensor = tensor, .init = init};
  return tensor;
}

std::int64_t Parameters::measure(const std::vector<Axis>& axes, std::int64_t fallback) const {
  std::vector<std::int64_t> sizes;
  for (const auto& [name, dimension] : axes) {
    if (!has(name)) continue;
    const at::Tensor& tensor = checkpoint_->tensors.at(key_of(name));
    if (dimension < tensor.dim() && tensor.size(dimension) > 0) sizes.push_back(tensor.size(dimension));
  }
  if (sizes.empty()) return fallback;
  return std::ranges::max(sizes, {}, [&](std::int64_t size) { return std::ranges::count(sizes, size); });
}

std::int64_t Parameters::count(const std::string& stem, std::int64_t fallback) const {
  if (checkpoint_ == nullptr) return fallback;
  const std::string start = key_of(stem);
  std::int64_t found = 1;
  for (const auto& [key, tensor] : checkpoint_->tensors) {
    if (!key.starts_with(start)) continue;
    const std::string number = key.substr(start.size(), key.find('.', start.size()) - start.size());
    found = std::max<std::int64_t>(found, parse_number<std::int16_t>(number).value_or(0) + 1);
  }
  return found;
}

std::int64_t Parameters::size(const std::string& key, std::int64_t fallback) {
  const Setting* stated = config_->find(key);
  if (stated == nullptr) return settled_[key] = fallback;
  // transformers may give the size of an image or a patch as a pair.
  const std::vector<Setting> sides = stated->items();
  if (sides.front().value != sides.back().value) stated->reject("only squares are supported");
  return settled_[key] = sides[0].integer(1, 32768);
}

double Parameters::number(const std::string& key, double fallback) {
  return settled_[key] = config_->number_or(key, fallback, 0, 64);
}

bool Parameters::flag(const std::string& key, bool fallback) {
  settled_[key] = config_->flag_or(key, fallback);
  return settled_[key];
}

void Parameters::fill(std::uint64_t seed) {
  for (const auto& [key, taken] : taken_) {
    const at::Tensor& tensor = taken.tensor;
    if (checkpoint_ != nullptr) {
      if (!std::isfinite(tensor.sum(at::kFloat).item<double>())) {
        fail<InputError>("{}: the weight '{}' holds NaN or infinity", checkpoint_->path.string(), key);
      }
    } else if (taken.init == Init::zeros || taken.init == Init::ones) {
      tensor.fill_(taken.init == Init::ones ? 1 : 0);
    } else {
      const double fan_in = static_cast<double>(tensor.numel()) / static_cast<double>(tensor.size(0));
      const double bound = std::sqrt((taken.init == Init::he ? 6 : 3) / fan_in);
      RandomStream random(seed, key);
      for (float& value : std::span(tensor.data_ptr<float>(), tensor.numel())) {
        value = static_cast<float>((2 * random.uniform() - 1) * bound);
      }
    }
  }
}

std::int64_t Parameters::element_count() const {
  std::int64_t count = 0;
  for (const auto& [key, taken] : taken_) count += taken.tensor.numel();
  return count;
}

Names Parameters::left_over() const {
  Names keys;
  if (checkpoint_ == nullptr) return keys;
  for (const auto& [key, tensor] : checkpoint_->tensors) {
    if (!taken_.contains(key)) keys.push_back(key);
  }
  return keys;
}

}  // namespace reelmark
