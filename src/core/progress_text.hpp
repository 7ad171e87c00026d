#pragma once

#include <string>

namespace reelmark {

// Where a step stands at one moment.
struct StepState {
  std::string activity;
  std::string unit;
  std::size_t done = 0;
  std::size_t total = 0;  // 0 if it is not known.
  std::size_t first = 0;  // What was done at the start.
  double seconds = 0;
  std::string remark;
};

// "57/150 videos", "57 videos" if the total is 0, or "1.2/3.4 GB" for the unit "bytes".
std::string amount_text(std::size_t done, std::size_t total, const std::string& unit);

// A step's bar, with as many details as fit in the columns.
std::string bar_text(const StepState& step, std::size_t columns);
// For a log, while the step is under way and once it has ended.
std::string running_text(const StepState& step);
std::string finished_text(const StepState& step);

}  // namespace reelmark
