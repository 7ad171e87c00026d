#pragma once

#include "app/features/array_roles.hpp"
#include "data/own_dataset.hpp"

namespace reelmark::app {

// A video for each row of each set, in that order. Throws InputError.
Dataset dataset_of(const std::vector<ArraySet>& sets, const OwnOptions& given);

}  // namespace reelmark::app
