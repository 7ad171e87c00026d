#pragma once

#include <memory>
#include "core/matrix.hpp"

namespace reelmark {

// Sound at sound_rate to rows of log-mel energies, as it comes. docs/localisation.md gives the formula.
class LogMel {
 public:
  static constexpr std::size_t bands = 80;
  static constexpr double hop_seconds = 0.01;

  // A row is of the mean power in so many spectra.
  explicit LogMel(std::size_t hops_per_row);
  LogMel(const LogMel&) = delete;
  LogMel& operator=(const LogMel&) = delete;
  ~LogMel();

  void add(std::span<const float> samples);
  // Fills the last row with silence.
  Matrix finish();

 private:
  class Spectrum;

  void end_row();

  std::size_t hops_per_row_;
  std::unique_ptr<Spectrum> spectrum_;
  std::vector<float> pending_;  // From where the next spectrum starts.
  std::vector<double> power_;   // Summed over the row's spectra so far.
  std::size_t hops_ = 0;
  Matrix rows_{0, bands};
};

}  // namespace reelmark
