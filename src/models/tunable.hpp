#pragma once

#include "models/backbone.hpp"
#include "nn/weight_list.hpp"

namespace reelmark::models {

constexpr int finetuned_format = 1;  // The format version of a file of finetuned weights.

// A backbone with what finetuning needs. Its weights have the names of its authors' code, whatever the
// checkpoint's were.
struct Tunable {
  std::shared_ptr<const Backbone> backbone;
  std::vector<nn::Weight> weights;
  // Reads or draws them, as WeightList does.
  std::function<nn::NamedTensors()> initial_values;
  std::int64_t width = 0;
  int last_layer = 0;             // The number of the layer after the last block.
  std::string head_name;          // Such as "fc" or "head".
  bool waits_for_device = false;  // As in Model::Traits.
  // Metadata to save with the weights, so that a Model loads them with no settings.
  std::map<std::string, std::string> texts;

  // Gives fp32 [batch, width].
  at::Tensor features(const nn::Context& context, const nn::Pixels& clips) const {
    return backbone->forward(context, clips, Output::pooled).pooled;
  }
};

}  // namespace reelmark::models
