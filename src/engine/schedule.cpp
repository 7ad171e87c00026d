#include "engine/schedule.hpp"

#include <algorithm>

#include "core/indices.hpp"

namespace reelmark::engine {
namespace {

std::vector<double> with_unknown_filled(std::span<const std::optional<double>> costs) {
  double sum = 0;
  double count = 0;
  for (const std::optional<double>& cost : costs) {
    sum += cost.value_or(0);
    count += cost > 0.0 ? 1 : 0;
  }
  std::vector<double> filled;
  for (const std::optional<double>& cost : costs)
    filled.push_back(cost.value_or(count > 0 ? sum / count : 1));
  return filled;
}

// Gives each training, the dearest first, to the group that would finish it soonest. Returns when the last
// group finishes.
double assign_longest_first(const std::vector<double>& costs, GroupSchedule& schedule) {
  std::vector<std::size_t> order = indices_below(costs.size());
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return costs[i]; });
  const std::vector<std::size_t> groups = indices_below(schedule.sizes.size());
  std::vector<double> loads(groups.size());
  schedule.groups.resize(costs.size());
  double last_end = 0;
  for (const std::size_t i : order) {
    const auto end_on = [&](std::size_t group) { return (loads[group] + costs[i]) / schedule.sizes[group]; };
    const std::size_t group = schedule.groups[i] = std::ranges::min(groups, {}, end_on);
    last_end = std::max(last_end, end_on(group));
    loads[group] += costs[i];
  }
  return last_end;
}

}  // namespace

std::size_t GroupSchedule::group_of_rank(int rank) const {
  std::size_t group = 0;
  for (; group < sizes.size() && rank >= sizes[group]; ++group) rank -= sizes[group];
  return group;
}

// The choice is between full groups, which leave the remaining ranks idle, and one more group with the ranks
// divided evenly. Smaller groups are not tried, because a group's ranks also share the training's memory.
GroupSchedule schedule_by_cost(std::span<const std::optional<double>> costs, int ranks, int max_group_size) {
  const std::vector<double> known = with_unknown_filled(costs);
  GroupSchedule even{.sizes = std::vector<int>((ranks - 1) / max_group_size + 1)};
  for (int rank = 0; rank < ranks; ++rank) ++even.sizes[rank * even.sizes.size() / ranks];
  const double even_end = assign_longest_first(known, even);
  if (ranks <= max_group_size) return even;
  GroupSchedule full{.sizes = std::vector<int>(ranks / max_group_size, max_group_size)};
  return assign_longest_first(known, full) < even_end ? full : even;
}

}  // namespace reelmark::engine
