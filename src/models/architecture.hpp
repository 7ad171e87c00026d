#pragma once

#include <functional>
#include <map>
#include <memory>

#include "listed_tunable.hpp"
#include "parameters.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/weights/contents.hpp"

namespace reelmark {

// What a Model asks of a backbone before prepare().
class VideoNetwork : public Backbone {
 public:
  virtual Model::Cost cost(const View& view) const = 0;
  // Null in the family `other`.
  virtual std::unique_ptr<Tunable> tunable(const TuningStart& /*start*/) const { return nullptr; }
};

// As with a Backbone, constructing one is cheap, and prepare() comes once before it is used.
class PatchNetwork : public PatchEncoder {
 public:
  virtual Model::PatchShape shape() const = 0;
  // From a frame's size to the operations for it. The function outlives the network.
  virtual std::function<double(Size)> flops() const = 0;
  virtual void prepare(const at::TensorOptions& options) = 0;
};

// One codebase's form of an architecture: other names for the same network, or a variant of it.
struct Layout {
  std::string name;
  Names anchors;  // For other names, in place of the architecture's.
  std::string (*spell)(const std::string& name) = nullptr;
  bool (*shows)(const Parameters&) = nullptr;  // Whether the weights give this variant away.
  Names unused;
  std::string colours;  // View keys, as TOML, that hold in every view.
};

struct Architecture {
  std::string name;
  Model::Family family = Model::Family::other;
  Contents contents = Contents::values;
  Names anchors;      // Any one of these keys, behind any prefix, shows that a checkpoint is of this kind.
  Names config_keys;  // What config.json or a model's `config` table may state.
  Names unused;       // Starts of keys that play no part in the features, such as classifiers.
  std::map<std::string, std::string> sizes;  // Further names, each with its config as TOML.
  std::vector<Layout> layouts;               // The first is the usual one.
  std::unique_ptr<VideoNetwork> (*build)(Parameters&) = nullptr;
  std::unique_ptr<PatchNetwork> (*build_patches)(Parameters&) = nullptr;  // If it gives patch tokens.
};

Architecture r2plus1d_architecture();
Architecture videomae_architecture();
Architecture dinov2_architecture();
Architecture clip_architecture();
Architecture torchscript_architecture();
Architecture aoti_architecture();

}  // namespace reelmark
