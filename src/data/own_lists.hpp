#pragma once

#include "data/rows.hpp"
#include "reelmark/core/options.hpp"

// The forms in which people keep their own lists: see docs/datasets.md.
namespace reelmark::data {

// Declares the keys of the table `columns`, and gives that table, which may be empty.
Setting read_columns_option(const Options& options);

// Hugging Face's metadata files: those in the folder, or else in its folders or in those of `data`.
std::vector<fs::path> metadata_files_in(const fs::path& folder);

// Reads a CSV table, JSON lines, or lines such as "video.mp4 3". The columns are renamed to path, label,
// split, id, start, end and group, as `columns` maps them. Paths are relative to `videos`. A malformed row is
// skipped and added to `problems`.
std::vector<CsvRecord> read_own_list(const fs::path& file, const fs::path& videos, const Setting& columns,
                                     Names& problems);

}  // namespace reelmark::data
