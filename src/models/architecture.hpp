#pragma once

#include <map>
#include <memory>

#include "parameters.hpp"
#include "reelmark/models/backbone.hpp"

namespace reelmark {

struct Architecture {
  std::string name;
  Names anchors;      // Any one of these keys, behind any prefix, shows that a checkpoint is of this kind.
  Names config_keys;  // What config.json or a model's `config` table may state.
  Names unused;       // Starts of keys that play no part in the features, such as classifiers.
  std::map<std::string, std::string> sizes;  // Further names, each with its config as TOML.
  std::unique_ptr<Backbone> (*build)(Parameters&);
};

Architecture r2plus1d_architecture();
Architecture videomae_architecture();
Architecture dinov2_architecture();

}  // namespace reelmark
