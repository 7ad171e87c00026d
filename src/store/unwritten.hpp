#pragma once

#include <highfive/highfive.hpp>
#include <span>

// A program that makes an HDF5 dataset and stops before it has filled it leaves no mark: what is missing
// reads as the dataset's fill value, which is 0 unless it says otherwise.
namespace reelmark {

// Whether some of the dataset has no room in the file, and so was certainly never written.
bool lacks_storage(const HighFive::DataSet& data);

// Tells the values that were never written from those of a network, which are not all the fill value.
class FillValue {
 public:
  explicit FillValue(const HighFive::DataSet& data);

  // False for a single value, which may well be that by chance.
  bool fills(std::span<const float> values) const;
  float value() const { return value_; }

 private:
  float value_ = 0;
};

}  // namespace reelmark
