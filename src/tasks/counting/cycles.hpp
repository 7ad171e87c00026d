#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::tasks {

// Counting repetitions by the lengths of their cycles, after Zhang and others, CVPR 2020.

// Two neighbouring cycles, as they are guessed to be: the frames first..middle and middle + 1..last.
struct Cycles {
  int first = 0;
  int middle = 0;
  int last = 0;
  // The first and the last frame that are shown, where those are not exactly a cycle beyond each end.
  std::optional<std::array<int, 2>> context;

  int length(std::size_t side) const { return side == 0 ? middle - first + 1 : last - middle; }
  // `count` frames, half from each side and the cycle beyond it. They may lie outside the video.
  std::vector<int> frames(int count) const;
};

// A cycle's length may be near any of these times the guess.
constexpr std::array<double, 7> cycle_anchors = {0.5, 0.67, 0.8, 1, 1.25, 1.5, 2};

// The head's prediction for the cycle on one side.
struct CyclePrediction {
  std::array<double, cycle_anchors.size()> confidence{};
  std::array<double, cycle_anchors.size()> offset{};  // The logarithm of the length over the anchor's.

  double factor(std::size_t anchor, double max_offset) const;
  double likeliest_factor(double max_offset) const;
};

using CyclePredictions = std::array<CyclePrediction, 2>;
using CyclePredictor = std::function<std::vector<CyclePredictions>(std::span<const Cycles>)>;

// The coarse-to-fine search over a video of so many frames. The count is not rounded.
double count_cycles(int frames, const CyclePredictor& predict);

// Training's first guess for a range of frames whose cycles are about `cycle` frames long.
Cycles first_guess(int frames, double cycle, RandomStream& random);
// Corrects the lengths by the predictions and moves the guess later. It starts afresh if the new guess is
// beyond the range or too short.
Cycles next_guess(const Cycles& guess, const CyclePredictions& predictions, int frames, double cycle,
                  RandomStream& random);

// The head's outputs are [guesses, sides x (logit against, logit for, offset) x anchors].
Names cycle_output_names();
std::vector<CyclePredictions> predictions_from(const at::Tensor& outputs);

// `truths` has each side's true length, or 0 where it is not known.
at::Tensor cycle_loss(const at::Tensor& outputs, std::span<const Cycles> guesses,
                      std::span<const std::array<int, 2>> truths);

}  // namespace reelmark::tasks
