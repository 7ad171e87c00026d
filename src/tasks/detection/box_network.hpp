#pragma once

#include "tasks/detection/keyframe_clips.hpp"
#include "engine/feature_maps.hpp"
#include "tasks/finetune/finetuning.hpp"

namespace reelmark {

// A backbone, each person's features pooled from its map, and a linear head.
class BoxNetwork {
 public:
  // Its products are in `precision`. Unless the recipe trains the backbone, an image model runs frozen.
  BoxNetwork(const TaskData& data, const Recipe& recipe, const std::string& precision, c10::Device device);

  const Tunable& tunable() const { return tunable_; }
  // Whether it takes no other size than the view's crop.
  bool has_fixed_size() const { return has_fixed_size_; }
  // [people of all the clips, classes]
  at::Tensor logits(const nn::Context& pass, std::span<const KeyframeClip> clips, double dropout) const;

 private:
  View view_;
  c10::Device device_;
  bool has_fixed_size_;
  std::optional<FeatureMaps> frozen_;
  Tunable tunable_;
};

}  // namespace reelmark
