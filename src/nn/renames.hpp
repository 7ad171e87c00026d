#pragma once

#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::nn {

// Whether PyTorch adds this part to the keys of a module that is compiled, distributed or checkpointed.
bool is_wrapper(std::string_view part);
// A key without such parts, and without the chunk's number that DINOv2's training puts before a block's.
std::string plain_key(std::string_view key);

// A model's `rename` table, from one start of a key to another. The longest start that fits a key counts.
class Renames {
 public:
  Renames() = default;
  // Renames the tensors. Rejects a rule that fits no key, or that gives two tensors one name.
  Renames(const Setting& table, NamedTensors& tensors);

  // Applies plain_key() to the network under `prefix` and to the heads beside it, but not to the prefix.
  void unwrap(const std::string& prefix, NamedTensors& tensors);

  // The name that a key has in the file, or would have if it were there.
  std::string original(const std::string& key) const;
  const std::map<std::string, std::string>& rules() const { return rules_; }

 private:
  std::map<std::string, std::string> rules_;
  std::map<std::string, std::string> originals_;
};

}  // namespace reelmark::nn
