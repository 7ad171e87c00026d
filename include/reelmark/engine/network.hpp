#pragma once

#include <c10/core/ScalarType.h>

#include <memory>
#include <string>

#include "reelmark/dist/placement.hpp"
#include "reelmark/models/pooling.hpp"

namespace reelmark::models {
class Model;
struct ProbeFile;
}  // namespace reelmark::models

namespace reelmark::engine {

// A model's weights, and how a job runs them.
struct Network {
  std::string name;
  std::shared_ptr<const Model> model;
  std::string precision;       // fp32, fp16 or bf16.
  std::size_t batch_size = 0;  // 0 lets the runner choose.
  bool fails_alone = false;    // In a sweep, bad weights fail their own rows and not the job.
  int layer = 0;               // The block that gives the feature, from 1. It is 0 for the last.
  Pooling pooling = Pooling::own;
  std::shared_ptr<const ProbeFile> probe;  // An attentive classifier in a file of its own.

  c10::ScalarType type() const;
  int last_layer() const;  // The number of the block that gives the feature.
  bool has_own_feature() const { return layer == 0 && pooling == Pooling::own; }
};

c10::ScalarType scalar_type(std::string_view precision);

// Sets LibTorch's threads and allocator, and keeps fp32 on GPUs from being rounded to TF32.
void configure_torch(const Placement& placement);

std::string torch_version();

}  // namespace reelmark::engine
