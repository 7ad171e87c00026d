#include "reelmark/metrics/metrics.hpp"

#include <gtest/gtest.h>

namespace reelmark::metrics {
namespace {

TEST(Metrics, CountsTopOneTopFiveAndClasses) {
  const std::vector<Metric> metrics =
      classification_metrics(std::vector{0, 0, 0, 0, 7}, std::vector{0, 4, 5, 9, 0});
  EXPECT_DOUBLE_EQ(metrics[0].value, 2.0 / 5);
  EXPECT_DOUBLE_EQ(metrics[1].value, 3.0 / 5);
  EXPECT_DOUBLE_EQ(metrics[2].value, (1.0 / 4 + 1) / 2);
}

// Newcombe (1998), "Two-sided confidence intervals for the single proportion", gives 81 of 263.
TEST(Metrics, GivesWilsonsInterval) {
  std::vector places(263, 1);
  std::fill_n(places.begin(), 81, 0);
  const std::vector<Metric> metrics = classification_metrics(std::vector(263, 0), places);
  for (const Metric& metric : {metrics[0], metrics[2]}) {
    EXPECT_NEAR(metric.low, 0.2553, 5e-5);
    EXPECT_NEAR(metric.high, 0.3662, 5e-5);
  }
}

TEST(Metrics, EpisodesUseThePopulationDeviation) {
  // Accuracies of 0.2, 0.6, 0.2 and 0.6 have a deviation of 0.2.
  const Metric metric = episode_accuracy(std::vector{1, 3, 1, 3}, 5);
  EXPECT_DOUBLE_EQ(metric.value, 0.4);
  EXPECT_NEAR(metric.low, 0.4 - 1.96 * 0.2 / 2, 1e-12);
  EXPECT_NEAR(metric.high, 0.4 + 1.96 * 0.2 / 2, 1e-12);
}

}  // namespace
}  // namespace reelmark::metrics
