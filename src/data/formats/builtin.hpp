#pragma once

#include "data/dataset_paths.hpp"
#include "reelmark/data/formats/registry.hpp"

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
