#include "engine/schedule.hpp"

#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

using GroupNumbers = std::vector<std::size_t>;

GroupSchedule scheduled(const std::vector<std::optional<double>>& costs, int ranks, int max_group_size = 8) {
  return schedule_by_cost(costs, ranks, max_group_size);
}

TEST(GroupSchedule, OneTrainingOnNineRanksGetsEight) {
  const GroupSchedule schedule = scheduled({5}, 9);
  EXPECT_EQ(schedule.sizes, std::vector{8});
  EXPECT_EQ(schedule.group_of_rank(7), 0);
  EXPECT_EQ(schedule.group_of_rank(8), 1);
  EXPECT_EQ(scheduled({5}, 3).sizes, std::vector{3});
}

TEST(GroupSchedule, TakesTurnsOnlyIfThatEndsSooner) {
  // In turns these end at 11 / 8, and side by side at 10 / 5.
  EXPECT_EQ(scheduled({1, 10}, 9).sizes, std::vector{8});
  // These end at 9 / 8 in turns, and at 1 side by side, with the dearer on the larger group.
  const GroupSchedule beside = scheduled({4, 5}, 9);
  EXPECT_EQ(beside.sizes, (std::vector{5, 4}));
  EXPECT_EQ(beside.groups, (GroupNumbers{1, 0}));
  EXPECT_EQ(beside.group_of_rank(4), 0);
  EXPECT_EQ(beside.group_of_rank(5), 1);
}

TEST(GroupSchedule, BalancesCostsAndNotCounts) {
  // Dealt in turn, one group would get 18 and the other 2.
  EXPECT_EQ(scheduled({9, 1, 9, 1}, 16).groups, (GroupNumbers{0, 0, 1, 1}));
  EXPECT_EQ(scheduled({1, 1, 1, 3}, 16).groups, (GroupNumbers{1, 1, 1, 0}));
}

TEST(GroupSchedule, SpreadsUnknownCostsAndIgnoresFinishedTrainings) {
  EXPECT_EQ(scheduled({{}, {}, {}, {}}, 4, 2).groups, (GroupNumbers{0, 1, 0, 1}));
  const GroupNumbers groups = scheduled({{}, 0, {}, 0}, 16).groups;
  EXPECT_NE(groups[0], groups[2]);
  EXPECT_EQ(scheduled({0, {}}, 9).sizes, std::vector{8});
}

}  // namespace
}  // namespace reelmark::test
