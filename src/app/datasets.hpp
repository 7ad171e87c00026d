#pragma once

#include "engine/job_dataset.hpp"
#include "reelmark/data/formats/registry.hpp"

namespace reelmark::app {

// The library's formats, and those that need a higher layer than theirs.
const std::vector<DatasetFormat>& all_dataset_formats();

// The keys that the job itself reads of a dataset in such a format.
Schema common_dataset_schema(const DatasetFormat& format);

// Checks the keys, and opens no file.
void check_dataset(const Setting& settings);
bool holds_features(const Setting& settings);

// Collective. With `problems`, a list's bad rows are added to it and left out, instead of being thrown.
JobDataset open_dataset(const Setting& settings, double default_max_failed,
                        const std::filesystem::path& cache, const Group& world, Names* problems);

}  // namespace reelmark::app
