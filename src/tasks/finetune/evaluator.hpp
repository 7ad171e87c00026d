#pragma once

#include "tasks/finetune/objective.hpp"
#include "models/tunable.hpp"

namespace reelmark {

// Tests finetuned weights. They are loaded as a user's would be, and run as a frozen network.
// Both tests are collective, and give their answer on the root.
class Evaluator {
 public:
  Evaluator(const Tunable& network, const Objective& objective, const TaskData& data, const Cluster& cluster)
      : network_(network), objective_(objective), data_(data), cluster_(cluster) {}

  // In the evaluation's view. Each video's scores are cached under `key`, which must stand for the weights.
  Scores test(const NamedTensors& weights, const std::string& key, const Videos& videos) const;

  // For choosing an epoch, from a few centre clips of each video: the share of them that are right, or the
  // mAP.
  double quick_test(const NamedTensors& weights, const Videos& videos) const;

 private:
  // A video's logits, [ways that it is played, inputs, classes].
  using Logits = std::function<at::Tensor(std::size_t video, std::size_t worker)>;
  Logits load(const NamedTensors& weights, const View& view) const;

  const Tunable& network_;
  const Objective& objective_;
  const TaskData& data_;
  const Cluster& cluster_;
};

}  // namespace reelmark
