#pragma once

#include "app/plan.hpp"

namespace reelmark {

// The videos that are demanded of an extractor.
struct Backlog {
  std::size_t cached = 0;
  std::vector<Digest> missing;
};

// One for each extractor. For the root alone, after identify_videos().
std::vector<Backlog> feature_backlog(const Plan& plan);

// Collective, after identify_videos(). Computes whatever the plan demands and the cache lacks, and adds to
// the sources' bad videos. Returns the `work` of results.json on the root.
Json provide_features(Plan& plan, const Cluster& cluster, TimeReport& times);

}  // namespace reelmark
