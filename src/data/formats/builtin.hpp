#pragma once

#include "data/dataset_paths.hpp"
#include "data/listing.hpp"
#include "data/rows.hpp"
#include "data/video_finder.hpp"
#include "data/video_names.hpp"
#include "reelmark/data/formats/registry.hpp"

// The built-in formats, and what their readers share: see docs/datasets.md. Videos keep their lists' order.
// The split that a classification benchmark scores is Split::test, and its reader throws BadRows for bad
// rows.
namespace reelmark::data {

template <class FormatOptions>
DatasetFormat format_of(std::string name, Dataset (*read)(const Setting&), std::string summary,
                        bool gives_labels = true) {
  return {std::move(name), std::move(summary), schema_of<FormatOptions>(), read, gives_labels};
}

DatasetFormat activitynet_format();
DatasetFormat ava_format();
DatasetFormat benchcheck_format();
DatasetFormat charades_format();
DatasetFormat csv_format();
DatasetFormat diving48_format();
DatasetFormat epic100_format();
DatasetFormat few_shot_format();
DatasetFormat finegym_format();
DatasetFormat finegym_few_shot_format();
DatasetFormat hmdb51_format();
DatasetFormat kinetics400_format();
DatasetFormat ntu60_format();
DatasetFormat perception_test_format();
DatasetFormat ssv2_format();
DatasetFormat ucf101_format();
DatasetFormat ucfrep_format();

}  // namespace reelmark::data
