#pragma once

#include "models/backbone.hpp"
#include "reelmark/models/pooling.hpp"

namespace reelmark::models {

// The values of a model's `pooling`, in the order of the enumeration.
const Names& pooling_names();

bool takes_class_token(Pooling pooling);

// What a backbone must compute so that repooled() can give `wanted`.
inline Output output_for(Pooling pooling, Output wanted) {
  return pooling == Pooling::own ? wanted : Output::tokens;
}

// Replaces `pooled` and `frames`.
Features repooled(Features features, Pooling pooling);

}  // namespace reelmark::models
