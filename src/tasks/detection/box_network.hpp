#pragma once

#include "keyframe_clips.hpp"
#include "reelmark/models/tunable.hpp"
#include "reelmark/pipeline/feature_maps.hpp"

namespace reelmark {

// A backbone, each person's features pooled from its map, and a linear head.
class BoxNetwork {
 public:
  BoxNetwork(const TaskData& data, c10::Device device);

  // For an image backbone it has no weights, so only the head is trained.
  const Tunable& tunable() const { return *tunable_; }
  // Whether it takes no other size than the view's crop.
  bool has_fixed_size() const { return has_fixed_size_; }
  // [people of all the clips, classes]
  at::Tensor logits(const TrainingPass& pass, std::span<const KeyframeClip> clips, double dropout) const;

 private:
  View view_;
  c10::Device device_;
  bool has_fixed_size_;
  std::optional<FeatureMaps> frozen_;
  std::unique_ptr<Tunable> tunable_;
};

}  // namespace reelmark
