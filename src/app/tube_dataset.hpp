#pragma once

#include "reelmark/data/formats/registry.hpp"

namespace reelmark::app {

// UCF101-24. Its reader stands apart from the others because its annotations are a pickle of arrays.
DatasetFormat ucf101_24_format();

}  // namespace reelmark::app
