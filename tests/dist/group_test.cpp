#include <numeric>

#include "dist/mailbox.hpp"
#include "dist/messages.hpp"
#include "dist/work_queue.hpp"
#include "helpers/files.hpp"
#include "helpers/ranks.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/hash.hpp"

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

enum class Primary : std::uint8_t { red, green, blue };

struct MixedMessage {
  Json row;
  Json null;
  Primary colour = Primary::red;
  std::unordered_map<Digest, std::string> failures;
  std::vector<bool> flags;
  std::vector<Json> rows;
  std::optional<Json> details;
  std::optional<double> score;
  std::map<std::string, std::vector<float>> arrays;
  std::pair<std::set<int>, std::array<Digest, 2>> pair;
  fs::path file;

  bool operator==(const MixedMessage&) const = default;
};

MixedMessage message_from(int rank) {
  return {.row = {{"rank", rank}, {"after", 0.1}},
          .colour = static_cast<Primary>(rank % 3),
          .failures = {{Digest{1, 2}, std::string("a\0b", 3)}, {Digest{3, 4}, std::string(rank, 'x')}},
          .flags = {true, rank == 1, false},
          .rows = {Json::object(), Json::array(), Json::array({Json::array()}), Json("")},
          .details = Json::array({rank}),
          .arrays = {{"empty", {}}, {"full", {0.5F, -1e30F}}},
          .pair = {{rank, 7}, {Digest{5, 6}, Digest{}}},
          .file = "caf\xe9/clip.mp4"};  // Not UTF-8.
}

TEST(Ranks, TypedMessagesArriveWhole) {
  const Group& group = world();
  std::vector<MixedMessage> all;
  for (int rank = 0; rank < group.size(); ++rank) all.push_back(message_from(rank));
  const MixedMessage& own = all[group.rank()];
  EXPECT_EQ(broadcast(group, own), all[0]);
  EXPECT_EQ(all_gather(group, own), all);
  EXPECT_EQ(gather(group, own), group.is_root() ? all : std::vector<MixedMessage>());
  EXPECT_EQ(broadcast(group, MixedMessage()), MixedMessage());
  for (const Json& empty : {Json(), Json::array(), Json::object()}) EXPECT_EQ(broadcast(group, empty), empty);
  EXPECT_TRUE(broadcast(group, Json(std::nan(""))).is_null());
  EXPECT_EQ(std::ranges::count(all_gather(group, group.is_root()), true), 1);

  int calls = 0;
  EXPECT_EQ(from_root(group, [&] { return ++calls + group.rank(); }), 1);
  EXPECT_EQ(calls, group.is_root() ? 1 : 0);
}

TEST(Ranks, AMessageMayExceed2GiB) {
  if (world().size() != 2) GTEST_SKIP() << "It takes 2 GiB a rank, so it runs only on two.";
  // The pattern's period does not divide a chunk's size, so a chunk that is lost or misplaced shows.
  std::string pattern(251, '\0');
  std::iota(pattern.begin(), pattern.end(), '\0');
  const std::size_t repeats = (std::size_t{1} << 31) / pattern.size() + 100;
  const auto is_whole = [&](std::string_view bytes) {
    return bytes.size() == repeats * pattern.size() && bytes.starts_with(pattern) &&
           bytes.starts_with(bytes.substr(pattern.size()));
  };
  std::string bytes;
  if (world().is_root()) bytes.reserve(repeats * pattern.size());
  for (std::size_t i = 0; world().is_root() && i < repeats; ++i) bytes += pattern;
  bytes = world().broadcast_bytes(std::move(bytes));
  EXPECT_TRUE(is_whole(bytes));

  if (world().is_root()) std::string("short").swap(bytes);
  const Names all = world().gather_bytes(bytes);
  if (!world().is_root()) return;
  EXPECT_EQ(all.at(0), "short");
  EXPECT_TRUE(is_whole(all.at(1)));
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

TEST(Ranks, AMailboxDeliversEachMessageOnceBesideAWorkQueue) {
  const Group& group = world();
  if (group.size() == 1) return;
  constexpr std::size_t items = 200;
  // Item i goes to rank i mod size. Some are too large for MPI to send at once.
  const auto message = [](std::size_t item) {
    return std::string(item % 10 == 0 ? 300'000 + item : item, 'x');
  };
  std::multiset<std::string> received;
  {
    Mailbox mailbox(group);
    WorkQueue queue(group, items, 1);
    const auto receive = [&] {
      std::ranges::move(mailbox.receive(), std::inserter(received, received.end()));
    };
    for (; const std::optional<std::size_t> item = queue.next_item(); receive())
      mailbox.send(static_cast<int>(*item % group.size()), message(*item));
    queue.leave();
    for (mailbox.close(); !mailbox.is_closed(); std::this_thread::yield()) receive();
  }
  std::multiset<std::string> expected;
  for (std::size_t item = group.rank(); item < items; item += group.size()) expected.insert(message(item));
  EXPECT_TRUE(received == expected);
}

TEST(Ranks, ARankThatFailsBesideAMailboxLeavesNoMessageBehind) {
  const Group& group = world();
  if (group.size() == 1) return;
  const auto work = [&] {
    Mailbox mailbox(group);
    mailbox.send((group.rank() + 1) % group.size(), std::string(300'000, 'x'));
    if (group.rank() == 1) throw InputError("failed");
  };
  EXPECT_EQ(message_of<InputError>([&] { group.together(work); }), "failed");
  Mailbox next(group);
  for (next.close(); !next.is_closed(); std::this_thread::yield()) EXPECT_EQ(next.receive().size(), 0);
}

}  // namespace
}  // namespace reelmark::test
