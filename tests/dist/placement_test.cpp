#include "reelmark/dist/placement.hpp"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

namespace reelmark::dist {
namespace {

Names mapping(const std::vector<RankResources>& ranks) {
  Names lines;
  for (const Placement& placement : place_ranks(ranks)) {
    lines.push_back(
        fmt::format("{}{} x{}", placement.gpus, placement.shares_gpu ? " shared" : "", placement.threads));
  }
  return lines;
}

const std::vector<int> four_cores = {0, 1, 2, 3};

TEST(Placement, DealsGpusByNodeLocalRank) {
  const RankResources a{.host = "a", .gpus = {"a0", "a1"}, .cores = four_cores};
  const RankResources b{.host = "b", .gpus = {"b0", "b1", "b2", "b3"}, .cores = four_cores};
  EXPECT_EQ(mapping({a, b, a, b}), (Names{"[0] x2", "[0, 2] x2", "[1] x2", "[1, 3] x2"}));
  EXPECT_EQ(mapping({b}), (Names{"[0, 1, 2, 3] x4"}));
  EXPECT_EQ(mapping({a, a, a}), (Names{"[0] shared x1", "[1] x1", "[0] shared x1"}));
}

TEST(Placement, KeepsTheLaunchersOwnBinding) {
  EXPECT_EQ(mapping({{.host = "a", .gpus = {"a0"}, .cores = {0, 1}},
                     {.host = "a", .gpus = {"a1"}, .cores = {2, 3}}}),
            (Names{"[0] x2", "[0] x2"}));
  EXPECT_EQ(mapping({{.host = "a", .cores = {0}}, {.host = "a", .cores = {0}}}), (Names{"[] x1", "[] x1"}));
}

}  // namespace
}  // namespace reelmark::dist
