#pragma once

#include "nn/weight_list.hpp"

namespace reelmark::models {

// Where some videos' points are, in the frames that the backbone sees.
struct Trajectories {
  at::Tensor positions;  // [videos, T, points, (x, y)], from -1 to 1 within the frame. NaN is nowhere.
  at::Tensor visible;    // [videos, T, points]
  at::Tensor attended;   // [videos, T, points]: whether others attend to a token. If undefined, they all do.
};

// [videos, T, points, bins]: each step's length, shared between the two bins beside its direction.
// The released code gives more to the farther one, which `swapped` reproduces.
at::Tensor displacement_histograms(const at::Tensor& positions, std::int64_t bins, bool swapped);

// All of Trokens that follows the backbone, under the authors' names.
struct TrokensHead {
  std::int64_t width = 768;
  std::int64_t heads = 8;
  std::int64_t frames = 8;
  std::int64_t cells = 256;  // Of the backbone's map.
  std::int64_t points = 256;
  bool intra_motion = true;
  bool inter_motion = true;
  bool swapped_bins = true;

  // The classifier is only for training, and is left out if `classes` is 0.
  nn::WeightList weights(std::int64_t classes) const;

  struct Output {
    at::Tensor tokens;       // [videos, T, points, D]
    at::Tensor class_token;  // [videos, D]
  };
  // `patches` is [videos, T, rows, columns, D].
  Output operator()(const nn::Context& context, const at::Tensor& patches, const Trajectories& paths) const;
  at::Tensor within_trajectories(const nn::Context& context, const Trajectories& paths) const;
  static at::Tensor between_trajectories(const nn::Context& context, const Trajectories& paths);
  static at::Tensor class_logits(const nn::Context& context, const at::Tensor& class_token);

  // Twice the multiply-adds of one video's matrix products.
  double flops() const;
};

// From tokens [..., T, points, D] to what Bi-MHM compares, [..., T, D].
at::Tensor frame_descriptors(const at::Tensor& tokens);

}  // namespace reelmark::models
