#pragma once

#include <set>

#include "core/time_report.hpp"
#include "engine/nodes.hpp"

namespace reelmark::engine {

// One item of one of a pass's nodes.
struct NodeItem {
  std::size_t node = 0;
  std::size_t item = 0;
};

// Items that share one decode, or else a single item. Ranks lease these.
using Job = std::vector<NodeItem>;

// The nodes that have an item in any of the jobs.
std::set<std::size_t> busy_nodes(std::span<const Job> jobs);

// Causes, by the place of the job whose video is bad, and of the node whose module has failed alone.
struct PipelineFailures {
  std::map<std::size_t, std::string> jobs;
  std::map<std::size_t, std::string> nodes;
};

// Collective. Computes and stores the jobs' items, for which `modules` must be all that they need.
// On each rank, threads decode, the runner computes, and the calling thread writes shards.
// `times` is null in testing after training, where each video gets a second try.
PipelineFailures run_pipeline(std::span<StageNode* const> nodes, std::span<const Job> jobs,
                              const Modules& modules, const Cluster& cluster, TimeReport* times);

}  // namespace reelmark::engine
