#pragma once

#include "nn/ops/frame_costs.hpp"
#include "tasks/few_shot/matcher.hpp"

// What the matchers are put together from.
namespace reelmark::tasks {

// The video codebases add this to the product of the lengths, so their cosine depends on scale.
constexpr double video_cosine_epsilon = 0.01;

// From [episodes, Q, D] and [episodes, G, D] to [episodes, Q, G]. Higher is closer.
using Similarity = std::function<at::Tensor(const at::Tensor& queries, const at::Tensor& supports)>;
Similarity cosine(double epsilon = 0);
at::Tensor minus_distance(const at::Tensor& queries, const at::Tensor& supports);

// Compares a query's feature with each shot's, or with their mean if `shots` is `otherwise`.
Matcher feature_matcher(const at::Tensor& features, const Similarity& similarity, Matcher::Shots shots);

// The cosine between a query and a class's mean shot, by kernels that give the same bits on every CPU.
Matcher cpu_prototype_matcher(const std::shared_ptr<const Matrix>& features);

// From frame costs [T, T, ...] to [...].
using SequenceDistance = std::function<at::Tensor(const at::Tensor& costs)>;
at::Tensor hausdorff_distance(const at::Tensor& costs);
// OTAM's, in one direction. The costs need not be square.
at::Tensor alignment_distance(const at::Tensor& costs, double lambda);

// Compares a query's frames with those of the shots' mean, or averages its distances to each shot.
Matcher frame_matcher(const at::Tensor& frames, nn::ops::FrameRule rule, bool averages_features,
                      const SequenceDistance& distance);

}  // namespace reelmark::tasks
