#pragma once

#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"

namespace reelmark::video {

// Turns a stream of audio at sound_rate into rows of log-mel energies, as docs/video-tasks.md defines them.
class LogMel {
 public:
  static constexpr std::size_t bands = 80;
  static constexpr double hop_seconds = 0.01;

  // Each row averages the power of `hops_per_row` spectra.
  explicit LogMel(std::size_t hops_per_row);

  void add(std::span<const float> samples);
  // Fills the last row with silence.
  Matrix finish();

 private:
  void end_row();

  std::size_t hops_per_row_;
  std::vector<float> pending_;  // From where the next spectrum starts.
  std::vector<double> power_;   // Summed over the row's spectra so far.
  std::size_t hops_ = 0;
  Matrix rows_{0, bands};
};

}  // namespace reelmark::video
