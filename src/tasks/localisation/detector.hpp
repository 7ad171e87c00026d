#pragma once

#include "data/class_scores.hpp"
#include "tasks/localisation/inputs.hpp"

namespace reelmark::tasks {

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
