#include "metrics/clustered.hpp"

#include "core/random.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

TEST(ClusteredIntervals, IdenticalClipsCountAsOneVideo) {
  for (const std::vector<int>& places : {std::vector{0, 0, 0, 7, 0, 7}, std::vector(6, 0)}) {
    std::vector<int> copies;
    std::vector<int> groups;
    for (int i = 0; i < 24; ++i) {
      copies.push_back(places[i / 4]);
      groups.push_back(i / 4);
    }
    const std::vector<Metric> once = classification_metrics(std::vector(6, 0), places);
    const std::vector<Metric> clips = clustered_classification_metrics(std::vector(24, 0), copies, groups);
    for (std::size_t i = 0; i < once.size(); ++i) EXPECT_NEAR(clips[i].low, once[i].low, 1e-12);
  }
}

TEST(ClusteredIntervals, CoverTheTruthWhereWilsonsAloneDoesNot) {
  constexpr int trials = 2000;
  std::array<int, 2> covered{};
  for (int trial = 0; trial < trials; ++trial) {
    RandomStream random(1, "clips", trial);
    std::vector<int> places;
    std::vector<int> groups;
    for (int recording = 0; recording < 30; ++recording) {
      const double ease = random.uniform() < 0.5 ? 0.3 : 1;
      for (std::size_t clip = 1 + random.below(12); clip > 0; --clip) {
        places.push_back(random.uniform() < ease ? 0 : 1);
        groups.push_back(recording);
      }
    }
    const std::vector<int> labels(places.size());
    const auto covers = [](const Metric& metric) {
      return metric.low <= 0.65 && metric.high >= 0.65 ? 1 : 0;
    };
    covered[0] += covers(classification_metrics(labels, places)[0]);
    covered[1] += covers(clustered_classification_metrics(labels, places, groups)[0]);
  }
  EXPECT_LT(covered[0], 0.75 * trials);
  EXPECT_NEAR(covered[1], 0.95 * trials, 0.02 * trials);
}

}  // namespace
}  // namespace reelmark::test
