#pragma once

#include "app/eval/job_text.hpp"

namespace reelmark::app {

// What `reelmark eval` takes its DATA to be.
struct DataSource {
  std::string name;
  Json keys;      // Of the job's dataset.
  Names models;   // The operands that are left.
  Names remarks;  // Whole sentences on what was chosen.
};

// The first operand is DATA, and further lists or files of features may follow it. Throws InputError.
DataSource find_data(const Names& operands);

}  // namespace reelmark::app
