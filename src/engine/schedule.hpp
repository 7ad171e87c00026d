#pragma once

#include <optional>
#include <span>
#include <vector>

namespace reelmark::engine {

// Which groups of ranks do which trainings.
struct GroupSchedule {
  // Ranks that belong to no group get the number of groups.
  std::size_t group_of_rank(int rank) const;

  std::vector<int> sizes;           // Of the groups, which take consecutive ranks from rank 0.
  std::vector<std::size_t> groups;  // The group of each training.
};

// Aims to finish the last training as early as possible, if a group's speed follows its size. The costs may
// have any one unit, and one that is unknown counts as the mean of the others.
GroupSchedule schedule_by_cost(std::span<const std::optional<double>> costs, int ranks, int max_group_size);

}  // namespace reelmark::engine
