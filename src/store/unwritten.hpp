#pragma once

#include <highfive/highfive.hpp>
#include <span>

#include "reelmark/core/layers.hpp"

// A program that makes an HDF5 dataset and stops before it has filled it leaves no mark: what is missing
// reads as the dataset's fill value, which is 0 unless it says otherwise.
namespace reelmark::store {

// Whether part of the dataset has no storage allocated, and so was certainly never written.
bool lacks_storage(const HighFive::DataSet& data);

// Detects rows that were never written. A network's output is never all the fill value.
class FillValue {
 public:
  explicit FillValue(const HighFive::DataSet& data);

  // False for a single value, which could equal the fill value by chance.
  bool fills(std::span<const float> values) const;
  float value() const { return value_; }

 private:
  float value_ = 0;
};

}  // namespace reelmark::store
