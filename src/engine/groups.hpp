#pragma once

#include "engine/nodes.hpp"

namespace reelmark::engine {

// Collective. Runs `work`, and returns the error that it threw on any rank, if only a row need fail for that.
std::optional<Failure> attempt(const Group& group, const std::function<void()>& work);

// Collective, with the same costs on all ranks. Splits the ranks into groups of at most `ranks_per_training`,
// and shares out the items as schedule_by_cost() says. Each group calls `work` for its own, side by side with
// the other groups.
void deal_to_groups(Workspace& workspace, std::span<const std::optional<double>> costs,
                    const Cluster& cluster,
                    const std::function<void(std::size_t, const Cluster& group)>& work);

// Collective. Runs each distinct training that the cache lacks, and records failures in the graphs.
void run_trainings(std::vector<std::pair<Graph*, TrainNode>> due, const Cluster& cluster);

}  // namespace reelmark::engine
