#pragma once

#include "store/hdf5.hpp"
#include "store/feature_file.hpp"

namespace reelmark {

// Writes all of a feature file but the features.
void describe_videos(HighFive::File& target, const FeatureExport& what);

}  // namespace reelmark
