#pragma once

#include "reelmark/support/setting.hpp"
#include "reelmark/weights/checkpoint.hpp"

namespace reelmark::nn {

// A model's `rename` table, from one start of a key to another. The longest start that fits a key counts.
class Renames {
 public:
  Renames() = default;
  // Renames the tensors. Rejects a rule that fits no key, or that gives two tensors one name.
  Renames(const Setting& table, NamedTensors& tensors);

  // The name that a key has in the file, or would have if it were there.
  std::string original(const std::string& key) const;
  const std::map<std::string, std::string>& rules() const { return rules_; }

 private:
  std::map<std::string, std::string> rules_;
  std::map<std::string, std::string> originals_;
};

}  // namespace reelmark::nn
