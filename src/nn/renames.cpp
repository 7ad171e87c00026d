#include "nn/renames.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/split.hpp>
#include <optional>
#include <utility>

namespace reelmark::nn {
namespace {

// A rule may leave out the file's container, such as "state_dict.". This finds it, if the rule fits any key.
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

bool is_wrapper(std::string_view part) {
  return part == "_orig_mod" || part == "module" || part == "_checkpoint_wrapped_module" ||
         part == "_fsdp_wrapped_module";
}

std::string plain_key(std::string_view key) {
  Names parts;
  boost::split(parts, key, [](char character) { return character == '.'; });
  parts.erase(std::remove_if(parts.begin(), parts.end() - 1, is_wrapper), parts.end() - 1);
  for (std::size_t i = 0; i + 2 < parts.size(); ++i) {
    if (parts[i] == "blocks" && parse_number<int>(parts[i + 1]) && parse_number<int>(parts[i + 2]))
      parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(i) + 1);
  }
  return fmt::to_string(fmt::join(parts, "."));
}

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

void Renames::unwrap(const std::string& prefix, NamedTensors& tensors) {
  std::map<std::string, std::string> plain_keys;
  for (const auto& [key, tensor] : tensors) {
    const std::string common(prefix.begin(), std::ranges::mismatch(prefix, key).in1);
    const std::string shared = common.substr(0, common.rfind('.') + 1);
    const std::string rest = key.substr(shared.size());
    // A wrapper that starts where the key leaves the prefix holds another network.
    if (shared != prefix && is_wrapper(rest.substr(0, rest.find('.')))) continue;
    if (const std::string plain = shared + plain_key(rest); plain != key) plain_keys[key] = plain;
  }
  for (const auto& [key, plain] : plain_keys) {
    if (tensors.contains(plain)) continue;
    originals_[plain] = original(key);
    tensors[plain] = tensors.extract(key).mapped();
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
