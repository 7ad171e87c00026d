#pragma once

#include "app/plan.hpp"
#include "report/exhibits.hpp"

// Stores what the page needs from the videos and the cache. It is the root's work alone, with no collective,
// and comes after the results are safe. Whatever cannot be made is left out with a warning.
namespace reelmark::app {

// Finds the work behind a stored row.
using GraphOf = std::function<const Graph&(const Row&)>;

void store_maps(const Leaderboard& leaderboard, const GraphOf& graph_of, std::size_t threads);
void store_pictures(const Leaderboard& leaderboard, const Reviews& reviews, const GraphOf& graph_of,
                    std::size_t threads);

}  // namespace reelmark::app
