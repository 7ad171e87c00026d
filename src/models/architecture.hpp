#pragma once

#include <functional>
#include <map>
#include <memory>

#include "parameters.hpp"
#include "reelmark/models/model.hpp"

namespace reelmark {

// As with a Backbone, constructing one is cheap, and prepare() comes once before it is used.
class PatchNetwork : public PatchEncoder {
 public:
  virtual Model::PatchShape shape() const = 0;
  // From a frame's size to the operations for it. The function outlives the network.
  virtual std::function<double(Size)> flops() const = 0;
  virtual void prepare(const at::TensorOptions& options) = 0;
};

struct Architecture {
  std::string name;
  Names anchors;      // Any one of these keys, behind any prefix, shows that a checkpoint is of this kind.
  Names config_keys;  // What config.json or a model's `config` table may state.
  Names unused;       // Starts of keys that play no part in the features, such as classifiers.
  std::map<std::string, std::string> sizes;  // Further names, each with its config as TOML.
  std::unique_ptr<Backbone> (*build)(Parameters&);
  std::unique_ptr<PatchNetwork> (*build_patches)(Parameters&) = nullptr;  // If it gives patch tokens.
};

Architecture r2plus1d_architecture();
Architecture videomae_architecture();
Architecture dinov2_architecture();

}  // namespace reelmark
