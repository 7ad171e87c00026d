#include "reelmark/nn/renames.hpp"

#include <fmt/format.h>

#include <optional>
#include <utility>

namespace reelmark::nn {
namespace {

// A rule may leave out the file's container, such as "state_dict.", which this then gives.
std::optional<std::string> container_of(const std::string& start, const NamedTensors& tensors) {
  std::optional<std::string> found;
  for (const auto& [key, tensor] : tensors) {
    if (key.starts_with(start)) return "";
    const std::size_t inside = key.find('.') + 1;
    if (!found && key.compare(inside, start.size(), start) == 0) found = key.substr(0, inside);
  }
  return found;
}

}  // namespace

Renames::Renames(const Setting& table, NamedTensors& tensors) {
  for (const Setting& rule : table.entries()) {
    const std::string replacement = rule.text();
    const std::optional<std::string> container = container_of(rule.name, tensors);
    if (!container) {
      rule.reject(fmt::format("no key starts with '{}'; the first is '{}'", rule.name,
                              tensors.empty() ? "" : tensors.begin()->first));
    }
    rules_[*container + rule.name] = *container + replacement;
  }
  for (auto& [key, tensor] : std::exchange(tensors, {})) {
    std::string renamed = key;
    for (const auto& [from, to] : rules_) {  // Of those that fit, the longest comes last.
      if (key.starts_with(from)) renamed = to + key.substr(from.size());
    }
    if (!originals_.emplace(renamed, key).second)
      table.reject(fmt::format("'{}' and '{}' would both be named '{}'", originals_[renamed], key, renamed));
    tensors[renamed] = std::move(tensor);
  }
}

std::string Renames::original(const std::string& key) const {
  if (const auto found = originals_.find(key); found != originals_.end()) return found->second;
  std::string name = key;
  std::size_t longest = 0;
  for (const auto& [from, to] : rules_) {
    if (!key.starts_with(to) || to.size() < longest) continue;
    longest = to.size();
    name = from + key.substr(longest);
  }
  return name;
}

}  // namespace reelmark::nn
