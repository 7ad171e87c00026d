#include "tasks/few_shot/matchers/measures.hpp"

#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

namespace reelmark::tasks {

Similarity cosine(double epsilon) {
  return [epsilon](const at::Tensor& queries, const at::Tensor& supports) {
    const auto lengths = [](const at::Tensor& features) {
      return features.norm(2, -1, true).clamp_min(1e-12);
    };
    return queries.bmm(supports.mT()) / (lengths(queries) * lengths(supports).mT() + epsilon);
  };
}

at::Tensor minus_distance(const at::Tensor& queries, const at::Tensor& supports) {
  return -(queries.unsqueeze(2) - supports.unsqueeze(1)).norm(2, -1);
}

Matcher feature_matcher(const at::Tensor& features, const Similarity& similarity, Matcher::Shots shots) {
  const auto logits = [=](const EpisodeBatch& batch) {
    const at::Tensor queries = at::embedding(features, batch.query.to(features.device()));
    const at::Tensor supports = at::embedding(features, batch.support.to(features.device()));
    if (shots == Matcher::Shots::otherwise) return similarity(queries, supports.mean(2));
    const at::Tensor each = similarity(queries, supports.flatten(1, 2)).unflatten(2, {supports.size(1), -1});
    return shots == Matcher::Shots::best ? each.amax(3) : each.mean(3);
  };
  return {.logits = logits, .floats_per_pair = features.size(1), .shots = shots};
}

Matcher frame_matcher(const at::Tensor& frames, nn::ops::FrameRule rule, bool averages_features,
                      const SequenceDistance& distance) {
  if (frames.size(1) == 1)
    spdlog::warn(
        "the features have one position in time, so there are no frames to align; give the view more frames");
  const auto bank = std::make_shared<const nn::ops::FrameBank>(frames, rule);
  const auto logits = [=](const EpisodeBatch& batch) {
    if (averages_features) return -distance(bank->costs(batch.query, batch.support));
    const at::Tensor each = distance(bank->costs(batch.query, batch.support.flatten(1).unsqueeze(2)));
    return -each.unflatten(2, {batch.support.size(1), -1}).mean(3);
  };
  return {.logits = logits,
          .floats_per_pair = bank->floats_per_pair(),
          .shots = averages_features ? Matcher::Shots::otherwise : Matcher::Shots::mean};
}

}  // namespace reelmark::tasks
