#pragma once

#include "app/plan.hpp"

namespace reelmark {

// Both are collective, and come after identify_videos(). They fill in the plan's lengths, add to the sources'
// bad videos, and return how many videos were decoded.
std::size_t survey_source(Plan& plan, Source& source, std::vector<std::size_t> videos,
                          const Cluster& cluster);
// The videos whose pixels are demanded, so that none turns out bad in the middle of a training.
std::size_t provide_lengths(Plan& plan, const Cluster& cluster);

}  // namespace reelmark
