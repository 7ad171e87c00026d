#include "nn/weight_reader.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "core/random.hpp"
#include "nn/checkpoints/mappings.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

constexpr std::string_view outside = "../";

std::string parent_prefix(const std::string& prefix) {
  return prefix.size() < 2 ? "" : prefix.substr(0, prefix.rfind('.', prefix.size() - 2) + 1);
}

}  // namespace

std::string WeightReader::key_of(const std::string& name) const {
  if (!name.starts_with(outside)) return prefix_ + (naming_.spell != nullptr ? naming_.spell(name) : name);
  for (std::string inner = prefix_;; inner = parent_prefix(inner)) {
    const std::string outer = parent_prefix(inner);
    std::string key = outer + name.substr(outside.size());
    if (checkpoint_ == nullptr || outer.empty() || checkpoint_->tensors.contains(key) ||
        !is_wrapper(inner.substr(outer.size(), inner.size() - outer.size() - 1)))
      return key;
  }
}

std::string WeightReader::as_in_file(const std::string& key) const {
  return naming_.renames != nullptr ? naming_.renames->original(key) : key;
}

at::Tensor WeightReader::stored(const std::string& name) const {
  return has(name) ? checkpoint_->tensors.at(key_of(name)) : at::Tensor();
}

bool WeightReader::has(const std::string& name) const {
  return checkpoint_ != nullptr && checkpoint_->tensors.contains(key_of(name));
}

void WeightReader::refuse(const std::string& name, std::string_view variant) const {
  if (!has(name)) return;
  fail<InputError>("{}: has the weight '{}', and {} is not supported", checkpoint_->path.string(),
                   as_in_file(key_of(name)), variant);
}

std::string WeightReader::beside(const std::string& name) const {
  const std::string outer = std::string(outside) + name;
  return !has(name + ".weight") && (has(outer + ".weight") || has(outer + ".bias")) ? outer : name;
}

std::string WeightReader::mismatch(const std::string& name, const std::vector<std::int64_t>& shape) const {
  const at::Tensor tensor = stored(name);
  if (!tensor.defined()) return "is missing";
  if (tensor.sizes() != shape) return fmt::format("has shape {}; expected {}", tensor.sizes().vec(), shape);
  return tensor.is_floating_point() ? "" : "is not floating-point";
}

void WeightReader::reporting_all_mismatches(const std::function<void()>& build) {
  mismatches_.emplace();
  try {
    build();
  } catch (const std::exception&) {
    if (mismatches_->empty()) throw;  // Otherwise the mismatched weights are the likely cause.
  }
  Names found = *std::exchange(mismatches_, std::nullopt);
  if (found.empty()) return;
  constexpr std::size_t max_named = 20;
  if (const std::size_t count = found.size(); count > max_named) {
    found.resize(max_named);
    found.push_back(fmt::format("and {} more", count - max_named));
  }
  fail<InputError>("{}: {}", checkpoint_->path.string(), fmt::join(found, "\n  "));
}

at::Tensor WeightReader::take(const std::string& name, const std::vector<std::int64_t>& shape, Fill fill) {
  if (config_.is_describing()) return at::zeros({}).expand(shape);
  const std::string key = key_of(name);
  if (checkpoint_ == nullptr)
    return (taken_[key] = {.tensor = at::empty(shape, at::kFloat), .fill = fill}).tensor;
  if (const std::string cause = mismatch(name, shape); !cause.empty()) {
    const std::string problem = fmt::format("the weight '{}' {}", as_in_file(key), cause);
    if (!mismatches_) fail<InputError>("{}: {}", checkpoint_->path.string(), problem);
    mismatches_->push_back(problem);
    return at::zeros({}).expand(shape);
  }
  return (taken_[key] = {.tensor = checkpoint_->tensors.at(key), .fill = fill}).tensor;
}

std::int64_t WeightReader::measure(const std::vector<Axis>& axes, std::int64_t fallback) const {
  std::vector<std::int64_t> sizes;
  for (const auto& [name, dimension] : axes) {
    const at::Tensor tensor = stored(name);
    if (tensor.defined() && dimension < tensor.dim() && tensor.size(dimension) > 0)
      sizes.push_back(tensor.size(dimension));
  }
  if (sizes.empty()) return fallback;
  return std::ranges::max(sizes, {}, [&](std::int64_t size) { return std::ranges::count(sizes, size); });
}

std::int64_t WeightReader::count(const std::string& stem, std::int64_t fallback) const {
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

std::int64_t WeightReader::size(const std::string& key, std::int64_t fallback,
                                const std::string& help) const {
  const auto parse = [](const Setting& stated) {
    // transformers may give the size of an image or a patch as a pair.
    const std::vector<Setting> sides = stated.items();
    if (sides.front().value != sides.back().value) stated.reject("only squares are supported");
    return sides[0].integer(1, 32768);
  };
  return config_.custom({.key = key, .help = help, .values = "A whole number from 1 to 32768"}, fallback,
                        parse);
}

double WeightReader::optional_number(const std::string& key, double fallback, Range range,
                                     const std::string& help) const {
  return config_.when(config_.has(key)).number(key, fallback, range, help);
}

const Setting* WeightReader::option(const OptionInfo& info) {
  options_.insert(info.key);
  return config_.declare(info);
}

void WeightReader::refuse_chosen(const std::string& key, std::string_view reason) const {
  if (is_chosen(key))
    config_.table().at(key).reject(fmt::format("has no effect, since {}; remove it", reason));
}

void WeightReader::refuse_unread_choices() const {
  for (const std::string& key : naming_.chosen) {
    if (!config_.settings().contains(key) && !options_.contains(key))
      refuse_chosen(key, fmt::format("these weights, in the layout {}, have no such choice", naming_.layout));
  }
}

void WeightReader::assume_layout(const std::string& choice) {
  if (checkpoint_ != nullptr && !naming_.layout_is_stated) assume(choice);
}

void WeightReader::fill(std::uint64_t seed) {
  for (const auto& [key, taken] : taken_) {
    const at::Tensor& tensor = taken.tensor;
    if (checkpoint_ != nullptr) {
      if (!std::isfinite(aligned(tensor).sum(at::kFloat).item<double>())) {
        fail<InputError>("{}: the weight '{}' holds NaN or infinity", checkpoint_->path.string(),
                         as_in_file(key));
      }
      if (key.ends_with("running_var") && aligned(tensor).min().item<double>() < 0)
        fail<InputError>("{}: the variance '{}' is negative", checkpoint_->path.string(), as_in_file(key));
      release_pages(tensor);
    } else if (taken.fill == Fill::zeros || taken.fill == Fill::ones) {
      tensor.fill_(taken.fill == Fill::ones ? 1 : 0);
    } else {
      const double fan_in = static_cast<double>(tensor.numel()) / static_cast<double>(tensor.size(0));
      const double bound = std::sqrt((taken.fill == Fill::he ? 6 : 3) / fan_in);
      RandomStream random(seed, key);
      for (float& value : std::span(tensor.data_ptr<float>(), tensor.numel()))
        value = static_cast<float>((2 * random.uniform() - 1) * bound);
    }
  }
}

std::int64_t WeightReader::element_count() const {
  std::int64_t count = 0;
  for (const auto& [key, taken] : taken_) count += taken.tensor.numel();
  return count;
}

bool WeightReader::reached_past_wrappers() const {
  const std::string outer = parent_prefix(prefix_);
  return std::ranges::any_of(taken_, [&](const auto& entry) { return !entry.first.starts_with(outer); });
}

Names WeightReader::left_over() const {
  Names keys;
  if (checkpoint_ == nullptr) return keys;
  for (const auto& [key, tensor] : checkpoint_->tensors) {
    if (!taken_.contains(key)) keys.push_back(key);
  }
  return keys;
}

}  // namespace reelmark::nn
