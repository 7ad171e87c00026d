#pragma once

#include "engine/pipeline.hpp"

namespace reelmark::engine {

// What the cache has of some nodes' items. Equal items count once, for the first node that needs them.
struct Backlog {
  std::vector<NodeItem> missing;
  std::vector<std::size_t> cached;  // A count for each node.
};

// For the root alone, since it updates the cache's indices.
Backlog find_backlog(std::span<StageNode* const> nodes);

struct PassCounts {
  std::size_t computed = 0;
  std::size_t reused = 0;
  std::size_t videos_decoded = 0;
};

// Collective. Computes what the cache lacks of the nodes, which have one name, and records the bad videos in
// their graphs. `times` is as for run_pipeline().
PassCounts run_pass(std::span<StageNode* const> nodes, const Cluster& cluster, TimeReport* times);

}  // namespace reelmark::engine
