#pragma once

#include "data/class_scores.hpp"
#include "tasks/localisation/inputs.hpp"
#include "train/loop.hpp"

namespace reelmark::tasks {

struct LocalisationTraining {
  LocalisationRecipe recipe;  // Its batch is no larger than `videos`.
  std::size_t videos = 0;
  std::function<Timeline(std::size_t)> video;
  std::size_t classes = 0;
  std::uint64_t seed = 0;
};

// Collective. `config` gives the name and where to save. Any number of ranks takes the same steps.
void train_localisation(const LocalisationTraining& training, TrainConfig config, const Cluster& cluster);

struct Detector {
  const EventBenchmark* benchmark = nullptr;
  LocalisationRecipe recipe;
  nn::NamedTensors weights;
  bool allows_tf32 = false;
  std::vector<int> labels;                    // Of the head's classes, in order.
  const ClassScores* class_scores = nullptr;  // If set, the head has one class, and these name its segments.
};

// Collective. The detections are on the root.
Detections detect(const Detector& detector, const HeadInputs::Reader& read,
                  std::span<const std::size_t> videos, const Cluster& cluster);

}  // namespace reelmark::tasks
