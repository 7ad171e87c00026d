#pragma once

#include "app/eval/job_text.hpp"

namespace reelmark::app {

// The job's table `models`, for operands that are paths, globs or hub ids, each with or without NAME= in
// front. Throws InputError.
Json models_table(const Names& operands);

}  // namespace reelmark::app
