#pragma once

#include "data/dataset.hpp"

namespace reelmark {

// UCF101-24. Its reader stands apart from the others because its annotations are a pickle of arrays.
Dataset read_ucf101_24_dataset(const Setting& settings);

}  // namespace reelmark
