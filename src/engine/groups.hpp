#pragma once

#include "engine/nodes.hpp"

namespace reelmark::engine {

// Collective. Runs `work`, and returns the error that it threw on any rank, if only a row need fail for that.
std::optional<Failure> attempt(const Group& group, const std::function<void()>& work);

// Collective. Splits the ranks into groups of `ranks_per_training`, and deals the numbers below `count` out
// to them. Each group calls `work` for its own, side by side with the other groups.
void deal_to_groups(Workspace& workspace, std::size_t count, const Cluster& cluster,
                    const std::function<void(std::size_t, const Cluster& group)>& work);

// Collective. Runs each distinct training that the cache lacks, and records failures in the graphs.
void run_trainings(std::vector<std::pair<Graph*, TrainNode>> due, const Cluster& cluster);

}  // namespace reelmark::engine
