#pragma once

#include <filesystem>
#include <span>

#include "reelmark/data/dataset.hpp"
#include "store/feature_cache.hpp"

// The documented HDF5 feature file: see docs/results.md.
namespace reelmark::store {

constexpr int feature_file_format = 1;

// Whether a file has this layout, and is not just any HDF5 file with features.
bool is_feature_file(const std::filesystem::path& file);

// The readers throw InputError, naming the file and the dataset at fault.
Dataset read_feature_list(const std::filesystem::path& file);

// One vector for each of `rows`: the mean over its views, or over its steps if it has only those.
Matrix read_mean_features(const std::filesystem::path& file, std::span<const std::size_t> rows);

// The digest of each row's values, or zero for a row with NaN or infinity.
std::vector<Digest> row_digests(const std::filesystem::path& file, std::span<const std::size_t> rows);

// The rows of `/steps`, averaged over the views.
Steps read_steps(const std::filesystem::path& file, std::span<const std::size_t> rows);

bool is_hdf5_file(const std::filesystem::path& file);
Json describe_feature_file(const std::filesystem::path& file);

}  // namespace reelmark::store
