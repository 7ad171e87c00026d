#include <numeric>

#include "helpers/files.hpp"
#include "helpers/ranks.hpp"
#include "dist/work_queue.hpp"
#include "core/error.hpp"

namespace reelmark::test {
namespace {

TEST(Ranks, CollectivesReachEveryRank) {
  const Group& group = world();
  const std::string own(group.rank(), 'x');
  Names all = {"", "x", "xx"};
  all.resize(group.size());
  EXPECT_EQ(group.all_gather_bytes(own), all);
  EXPECT_EQ(group.gather_bytes(own), group.is_root() ? all : Names{});
  EXPECT_EQ(group.broadcast_bytes(own, group.size() - 1), all.back());
  std::vector<double> ones = {1};
  group.split(group.rank() % 2).sum(ones);
  EXPECT_EQ(ones[0], group.size() == 3 && group.rank() != 1 ? 2 : 1);
}

TEST(Ranks, AnErrorOnAnyRankReachesAllAndTheGroupGoesOn) {
  const Group& group = world();
  for (int culprit = 0; culprit < group.size(); ++culprit) {
    const auto work = [&] {
      if (group.rank() == culprit) throw InputError("bad list");
      group.together([&] { group.all_gather_bytes("waiting"); });
    };
    EXPECT_EQ(message_of<InputError>([&] { group.together(work); }), "bad list");
  }
  const auto all_fail = [&] { fail("from {}", group.rank()); };
  EXPECT_EQ(message_of<std::runtime_error>([&] { group.together(all_fail); }), "from 0");
  EXPECT_EQ(group.broadcast_bytes("still here"), "still here");
}

TEST(Ranks, TheQueueHandsOutEachItemOnce) {
  for (const std::size_t items : {0, 1, 1000}) {
    std::vector<double> taken(items);
    {
      WorkQueue queue(world(), items, 16);
      while (const auto item = queue.next_item()) ++taken[*item];
      queue.leave();
    }
    world().sum(taken);
    EXPECT_EQ(taken, std::vector<double>(items, 1));
  }
}

TEST(Ranks, TheQueueServesOthersWhileTheRootIsBusy) {
  WorkQueue queue(world(), 50, 4);
  std::size_t done = 0;
  while (!world().is_root() && queue.next_item()) queue.report({.done = ++done});
  queue.leave();
  while (queue.others_working()) std::this_thread::yield();
  if (world().is_root()) {
    EXPECT_EQ(queue.total().done, world().size() > 1 ? 50 : 0);
  }
}

TEST(Ranks, AFailureEmptiesTheQueue) {
  for (int culprit = 0; culprit < world().size(); ++culprit) {
    const auto work = [&] {
      WorkQueue endless(world(), SIZE_MAX, 1);
      while (endless.next_item()) {
        if (world().rank() == culprit) fail("disk full");
      }
      endless.leave();
    };
    EXPECT_TRUE(mentions(message_of<std::runtime_error>([&] { world().together(work); }), {"disk full"}));
  }
}

}  // namespace
}  // namespace reelmark::test
