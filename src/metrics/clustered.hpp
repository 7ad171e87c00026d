#pragma once

#include "reelmark/metrics/metrics.hpp"

namespace reelmark::metrics {

// As classification_metrics(), for videos that are clips of recordings, which `groups` numbers from 0. The
// intervals take the number of videos divided by the design effect.
std::vector<Metric> clustered_classification_metrics(std::span<const int> labels, std::span<const int> places,
                                                     std::span<const int> groups);

}  // namespace reelmark::metrics
