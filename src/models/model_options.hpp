#pragma once

#include "core/options.hpp"

namespace reelmark {

// The keys of a model's table that say which network it is. Each is null if the table lacks it. What they
// resolve to, with the checkpoint's help, enters Model::identity().
struct ModelOptions {
  explicit ModelOptions(Options source);

  Options options;  // It keeps the pointers valid.
  const Setting* architecture;
  const Setting* layout;
  const Setting* prefix;
  const Setting* rename;
  const Setting* config;
  const Setting* ignore;
  const Setting* seed;
};

}  // namespace reelmark
