#include "tasks/counting/cycles.hpp"
#include <ATen/ATen.h>
#include <gtest/gtest.h>
#include "helpers/files.hpp"
#include "nn/ops/roi_align.hpp"

namespace reelmark::test {
namespace {

// Knows the length of the cycle at each frame, and trusts most the anchor that is nearest.
CyclePredictor oracle(const std::function<double(int)>& length_at) {
  return [=](std::span<const Cycles> guesses) {
    std::vector<CyclePredictions> verdicts(guesses.size());
    for (std::size_t i = 0; i < guesses.size(); ++i) {
      for (const std::size_t side : {0, 1}) {
        for (std::size_t anchor = 0; anchor < cycle_anchors.size(); ++anchor) {
          const double offset =
              std::log(length_at(guesses[i].middle) / (cycle_anchors.at(anchor) * guesses[i].length(side)));
          verdicts[i].at(side).offset.at(anchor) = offset;
          verdicts[i].at(side).confidence.at(anchor) = std::exp(-std::abs(offset));
        }
      }
    }
    return verdicts;
  };
}

TEST(Cycles, TheSearchFindsSteadyAndChangingRates) {
  for (const int period : {20, 30, 50, 100})
    EXPECT_NEAR(count_cycles(600, oracle([&](int) { return period; })), 600.0 / period, 0.05 * 600 / period);
  // 600 / 30 + 600 / 60. The middle's length alone would give 20.
  EXPECT_NEAR(count_cycles(1200, oracle([](int frame) { return frame < 600 ? 30 : 60; })), 30, 2.5);
  EXPECT_TRUE(std::isfinite(count_cycles(1, oracle([](int) { return 1; }))));
}

// The counts, and the sums of all the frames that were shown, are those of val_2stream.py in
// fmthoker/SEVERE-BENCHMARK at 2f99365, with this judge for its network. One other frame upsets the verdict.
TEST(Cycles, TheSearchShowsTheFramesAndGivesTheCountsOfThePublishedCode) {
  const std::vector<std::array<int, 3>> published = {{37, 6, 36347},    {60, 10, 67422},   {75, 5, 70642},
                                                     {101, 4, 93707},   {128, 3, 117860},  {150, 9, 166499},
                                                     {187, 10, 193724}, {240, 3, 232235},  {299, 9, 325951},
                                                     {300, 4, 304491},  {451, 14, 526082}, {900, 6, 965649}};
  for (const auto& [frames, count, frame_sum] : published) {
    int shown = 0;
    const auto verdict_from = [&](std::span<const int> side) {
      int sum = 0;
      for (const int frame : side) sum += frame >= 0 && frame < frames ? frame : -1;
      shown += sum;
      CyclePrediction verdict;
      for (int anchor = 0; anchor < std::ssize(cycle_anchors); ++anchor) {
        verdict.confidence.at(anchor) = 2 + std::sin(0.37 * sum + anchor);
        verdict.offset.at(anchor) = 0.6 * std::sin(0.11 * sum + 2 * anchor);
      }
      return verdict;
    };
    const double found = count_cycles(frames, [&](std::span<const Cycles> guesses) {
      std::vector<CyclePredictions> verdicts;
      for (const Cycles& guess : guesses) {
        const std::vector<int> both = guess.frames(32);
        verdicts.push_back({verdict_from(std::span(both).first(16)), verdict_from(std::span(both).last(16))});
      }
      return verdicts;
    });
    EXPECT_EQ(std::lrint(found), count) << frames;
    EXPECT_EQ(shown, frame_sum) << frames;
  }
}

TEST(Cycles, FramesCoverTwiceEachCycle) {
  // -3..6 in steps of 10/3 from -3.5, and 7..12 in steps of 2 from 6.5, with halves going to the even.
  EXPECT_EQ((Cycles{.first = 2, .middle = 6, .last = 9}.frames(8)), (std::vector{-3, 0, 3, 6, 7, 8, 10, 12}));
}

TEST(Cycles, TheLossIsAsWorkedByHand) {
  // On the left the truth is 2.4 times the guess: 1.25, 1.5 and 2 are positive. The right is not known.
  const at::Tensor outputs = at::zeros({1, 42});
  outputs.narrow(1, 7, 7).fill_(1);
  double expected = (3 * std::log1p(std::exp(-1)) + 4 * std::log1p(std::exp(1))) / 7;
  for (const double anchor : {1.25, 1.5, 2.0}) expected += 50 * std::pow(std::log(2.4 / anchor), 2) / 2 / 7;
  const std::vector<std::array<int, 2>> truths = {{24, 0}};
  EXPECT_NEAR(
      cycle_loss(outputs, std::array{Cycles{.first = 0, .middle = 9, .last = 19}}, truths).item<double>(),
      expected, 1e-5);
}

TEST(RoiAlign, GivesAPlanesValueAtEachBinsCentre) {
  const at::Tensor map =
      (10 * at::arange(8.0).view({8, 1, 1}) + at::arange(12.0).view({1, 12, 1})).to(at::kFloat);
  const at::Tensor pooled =
      nn::roi_align(map, std::vector<nn::Region>{{1, 2, 10, 5}, {0, 0, 0.9, 0.9}, {3, 3, 3, 3}}, 3);
  // A cell's centre is at a half.
  const at::Tensor centres =
      10 * at::tensor({2.0F, 3.0F, 4.0F}).view({3, 1}) + at::tensor({2.0F, 5.0F, 8.0F});
  EXPECT_TRUE(at::allclose(pooled[0].squeeze(-1), centres));
  EXPECT_NEAR(pooled[1][0][2].item<double>(), 0.25, 1e-6);  // Above the first centre, the edge's value holds.
  EXPECT_EQ(pooled[2].abs().sum().item<double>(), 0);
}

}  // namespace
}  // namespace reelmark::test
