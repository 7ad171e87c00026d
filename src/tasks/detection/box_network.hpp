#pragma once

#include "engine/feature_maps.hpp"
#include "tasks/finetune/finetuning.hpp"

namespace reelmark::tasks {

// Whether the model takes no other size than the view's crop.
bool has_fixed_size(const Model& model);

// A backbone, each person's features pooled from its map, and a linear head.
class BoxNetwork {
 public:
  // Its products are in `precision`. Unless the recipe trains the backbone, an image model runs frozen.
  BoxNetwork(const Graph& graph, const Tunable& tunable, const Recipe& recipe, const std::string& precision,
             c10::Device device);

  // From clips as bytes, and the boxes of each, to [people of all the clips, classes].
  at::Tensor logits(const nn::Context& pass, const at::Tensor& bytes, std::span<const at::Tensor> boxes,
                    double dropout) const;

 private:
  View view_;
  c10::Device device_;
  bool has_fixed_size_;
  std::optional<FeatureMaps> frozen_;
  const Tunable* tunable_;
};

}  // namespace reelmark::tasks
