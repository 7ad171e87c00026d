#pragma once

#include "reelmark/core/text.hpp"

// Counts what a rerun would find on disk, so that a run that is stopped can say so at once. Work is counted
// only after it is written. All calls are thread-safe.
namespace reelmark {

// Starts or replaces the count of `what`. The unit is as for Progress.
void note_saved(const std::string& what, std::size_t saved, std::size_t total, const std::string& unit = "");
void add_saved(const std::string& what, std::size_t more = 1);

// Such as "features: 57/150", in the order in which the counts began.
Names saved_work();

}  // namespace reelmark
