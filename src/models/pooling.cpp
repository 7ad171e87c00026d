#include "models/pooling.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {

const Names& pooling_names() {
  static const Names names = {"auto", "mean", "max", "class", "class_and_mean"};
  return names;
}

bool takes_class_token(Pooling pooling) {
  return pooling == Pooling::class_token || pooling == Pooling::class_and_mean;
}

Features repooled(Features features, Pooling pooling) {
  if (pooling == Pooling::own) return features;
  if (pooling == Pooling::max) {
    features.frames = features.tokens.amax({2, 3});
    features.pooled = features.frames.amax(1);
    return features;
  }
  features.frames = pooling == Pooling::class_token ? features.class_tokens : features.tokens.mean({2, 3});
  if (pooling == Pooling::class_and_mean)
    features.frames = at::cat({features.class_tokens.expand_as(features.frames), features.frames}, 2);
  features.pooled = features.frames.mean(1);
  return features;
}

}  // namespace reelmark::models
