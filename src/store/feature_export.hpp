#pragma once

#include "store/hdf5.hpp"
#include "store/feature_file.hpp"

namespace reelmark {

// Writes a feature file's ids, labels, splits and attributes.
void describe_videos(HighFive::File& target, const FeatureExport& what);

}  // namespace reelmark
