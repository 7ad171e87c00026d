#pragma once

#include "store/feature_file.hpp"

// What `reelmark extract` writes: see docs/results.md. The arrays are copied from the cache one video at a
// time.
namespace reelmark::store {

enum class ExportFormat : std::uint8_t {
  hdf5,  // One file.
  npy    // A folder for each array, with a file for each video.
};

struct FeatureExport {
  ExportFormat format = ExportFormat::hdf5;
  Dataset dataset;                 // The videos that have features.
  std::vector<Digest> identities;  // The cache key of each video.
  std::vector<Video> failed;
  Json recipe;
  std::filesystem::path recipe_folder;
  bool steps = false;
  std::filesystem::path tokens_folder;  // Empty unless tokens are exported too.
};

void export_features(const std::filesystem::path& destination, const FeatureExport& what);
// Exports the cached `array`, whose rows are `step` seconds apart.
void export_windows(const std::filesystem::path& destination, const FeatureExport& what,
                    const std::string& array, double step);

// Each video's file within a folder: its id, with .npy in place of the video's extension. Absolute paths
// lose the folders that they share.
// Throws InputError if two videos would share one.
std::vector<std::filesystem::path> npy_names(std::span<const Video> videos);

}  // namespace reelmark::store
