#pragma once

#include "reelmark/core/matrix.hpp"
#include "reelmark/data/formats/registry.hpp"

// The format `features`: see docs/datasets.md.
namespace reelmark::app {

// Its `read` gives the videos and labels, and reads none of the features.
DatasetFormat features_format();

// The file, if the dataset is one HDF5 file in Reelmark's own layout, whose rows are read as they are needed.
std::optional<std::filesystem::path> feature_file_of(const Setting& settings);

// For any other dataset of features: one vector for each video.
Matrix read_own_features(const Setting& settings);

}  // namespace reelmark::app
