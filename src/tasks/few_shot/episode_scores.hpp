#pragma once

#include "tasks/common.hpp"
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::tasks {

// The way that each query was given: [episodes, max_queries()], with anything after an episode's last.
using Answers = std::vector<std::int16_t>;

// The accuracy with both its intervals, and the outcomes by episode and by class.
Scores score_episodes(const EpisodeSet& episodes, const Answers& answers, const Names& classes);

// The outcomes of the kind `shares`: how many of each queried video's queries were right.
Json shares_by_video(const EpisodeSet& episodes, const Answers& answers, const Dataset& dataset);

}  // namespace reelmark::tasks
