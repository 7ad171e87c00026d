#pragma once

#include "reelmark/data/dataset.hpp"

// The published classification datasets: see docs/datasets.md. Videos keep their lists' order, and the split
// that the benchmark scores is Split::test. Each reader throws BadRows for bad rows.
namespace reelmark::data {

Dataset read_charades_dataset(const Setting& settings);
Dataset read_diving48_dataset(const Setting& settings);
Dataset read_epic100_dataset(const Setting& settings);
Dataset read_finegym_dataset(const Setting& settings);
Dataset read_hmdb51_dataset(const Setting& settings);
Dataset read_kinetics400_dataset(const Setting& settings);
Dataset read_ntu60_dataset(const Setting& settings);
Dataset read_ssv2_dataset(const Setting& settings);

constexpr std::size_t charades_classes = 157;

// The ids and actions in one of the publisher's CSV files. Throws InputError.
std::vector<Video> read_charades_list(const std::filesystem::path& file);

}  // namespace reelmark::data
