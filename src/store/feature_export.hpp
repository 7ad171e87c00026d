#pragma once

#include "hdf5.hpp"
#include "reelmark/store/feature_file.hpp"

namespace reelmark {

// Writes all of a feature file but the features.
void describe_videos(HighFive::File& target, const FeatureExport& what);

}  // namespace reelmark
