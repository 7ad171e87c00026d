#include "reelmark/data/formats/registry.hpp"

#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

std::vector<DatasetFormat>& registered_formats() {
  static std::vector<DatasetFormat> formats = {csv_format(),
                                               folders_format(),
                                               ucf101_format(),
                                               hmdb51_format(),
                                               ntu60_format(),
                                               finegym_format(),
                                               ssv2_format(),
                                               epic100_format(),
                                               kinetics400_format(),
                                               diving48_format(),
                                               charades_format(),
                                               few_shot_format(),
                                               finegym_few_shot_format(),
                                               perception_test_format(),
                                               activitynet_format(),
                                               ava_format(),
                                               ucfrep_format(),
                                               benchcheck_format()};
  return formats;
}

}  // namespace

const std::vector<DatasetFormat>& dataset_formats() { return registered_formats(); }

void register_dataset_format(DatasetFormat format) {
  if (std::ranges::count(dataset_formats(), format.name, &DatasetFormat::name) > 0)
    fail("the dataset format '{}' is already registered", format.name);
  registered_formats().push_back(std::move(format));
}

}  // namespace reelmark::data
