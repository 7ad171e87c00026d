#include "reelmark/engine/memory.hpp"

#include <gtest/gtest.h>

namespace reelmark::test {
namespace {

using Parts = std::vector<std::pair<std::size_t, std::size_t>>;

// On a device with room for `room` items.
Parts parts_of(std::size_t count, std::size_t& limit, std::size_t room, int& recoveries) {
  Parts parts;
  const auto run = [&](std::size_t first, std::size_t size) {
    TORCH_CHECK_WITH(OutOfMemoryError, size <= room, "out of memory");
    parts.emplace_back(first, size);
  };
  run_in_parts(count, limit, run, [&] { ++recoveries; });
  return parts;
}

TEST(Halving, CoversEveryItemOnceAndKeepsTheLimit) {
  std::size_t limit = 16;
  int recoveries = 0;
  EXPECT_EQ(parts_of(13, limit, 4, recoveries), (Parts{{0, 3}, {3, 3}, {6, 3}, {9, 3}, {12, 1}}));
  EXPECT_EQ(parts_of(4, limit, 4, recoveries), (Parts{{0, 3}, {3, 1}}));
  EXPECT_EQ(recoveries, 2);
}

TEST(Halving, KnowsCudnnsWordsForAFullGpu) {
  std::size_t limit = 4;
  const auto run = [](std::size_t /*first*/, std::size_t size) {
    TORCH_CHECK(size < 3, "FIND was unable to find an engine to execute this computation");
  };
  run_in_parts(4, limit, run, [] {});
  EXPECT_EQ(limit, 2);
}

TEST(Halving, GivesUpOnOneItemAndOnOtherErrors) {
  std::size_t limit = 4;
  int recoveries = 0;
  EXPECT_THROW(parts_of(4, limit, 0, recoveries), c10::OutOfMemoryError);
  limit = 4;
  EXPECT_THROW(run_in_parts(4, limit, [](auto, auto) { throw std::runtime_error("other"); }, {}),
               std::runtime_error);
  EXPECT_EQ(limit, 4);
}

}  // namespace
}  // namespace reelmark::test
