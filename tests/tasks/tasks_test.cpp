#include <numeric>
#include <set>

#include "helpers/files.hpp"
#include "tasks/classification/subsets.hpp"
#include "tasks/common.hpp"
#include "tasks/few_shot/episodes.hpp"

namespace reelmark::test {
namespace {

using VideoNumbers = std::vector<std::size_t>;

TEST(Prototype, MatchesTheReferenceLogits) {
  const Json golden = read_json_object(fixture("golden/prototype.json"));
  ASSERT_FALSE(golden["episodes"].empty());
  for (const Json& given : golden["episodes"]) {
    const std::vector<std::size_t> labels = given["support_labels"];
    const std::size_t ways = std::ranges::max(labels) + 1;
    Matrix features(labels.size() + given["query"].size(), given["query"][0][0].size());
    Episode episode{.shape = {.ways = ways, .shots = labels.size() / ways}};
    for (std::size_t row = 0; row < features.rows; ++row) {
      const bool is_support = row < labels.size();
      std::vector<float> frames;
      for (const Json& frame : is_support ? given["support"][row] : given["query"][row - labels.size()]) {
        for (const Json& value : frame) frames.push_back(value);
      }
      average_into(frames, features.row(row));
      (is_support ? episode.support : episode.query).push_back(row);
    }
    std::ranges::sort(episode.support, {}, [&](std::size_t row) { return labels[row]; });

    PrototypeMatcher matcher(features);
    const std::span<const float> logits = matcher.logits(episode);
    ASSERT_EQ(logits.size(), given["logits_cosine"].size() * ways);
    for (std::size_t i = 0; i < logits.size(); ++i) {
      EXPECT_NEAR(logits[i], given["logits_cosine"][i / ways][i % ways].get<double>(), 1e-5) << given["name"];
    }
  }
}

TEST(Prototype, UsesEveryColumnOfWideFeatures) {
  Matrix features(2, 70);
  std::ranges::fill(features.row(0), 1);
  std::iota(features.row(1).begin(), features.row(1).end(), 1.0F);
  const double expected = (70 * 71 / 2.0) / std::sqrt(70.0 * (70 * 71 * 141 / 6.0));
  EXPECT_NEAR(PrototypeMatcher(features).logits({.shape = {.ways = 1}, .support = {0}, .query = {1}})[0],
              expected, 1e-6);
}

TEST(Episodes, DrawClassesEvenlyAndNoVideoTwice) {
  // Row r is of class r / 100. One class is far larger than the others, and no likelier for it.
  std::vector<VideoNumbers> classes = {VideoNumbers(3), VideoNumbers(3), VideoNumbers(4), VideoNumbers(90)};
  for (std::size_t label = 0; label < classes.size(); ++label)
    std::iota(classes[label].begin(), classes[label].end(), 100 * label);
  EpisodeSampler sampler(classes, {.ways = 2, .shots = 2, .queries = 1}, 0);
  const VideoNumbers seventh = sampler.draw(7).support;
  std::vector<int> drawn(4);
  for (std::size_t i = 0; i < 4000; ++i) {
    const Episode& episode = sampler.draw(i);
    std::set rows(episode.support.begin(), episode.support.end());
    rows.insert(episode.query.begin(), episode.query.end());
    ASSERT_EQ(rows.size(), 6);
    ASSERT_NE(episode.query[0] / 100, episode.query[1] / 100);
    for (std::size_t shot = 0; shot < 4; ++shot)
      ASSERT_EQ(episode.support[shot] / 100, episode.query[shot / 2] / 100);
    for (const std::size_t row : episode.query) ++drawn[row / 100];
  }
  for (const int count : drawn) EXPECT_NEAR(count, 2000, 140);
  EXPECT_EQ(sampler.draw(7).support, seventh);
}

TEST(Episodes, EqualScoresEarnChance) {
  EXPECT_EQ(count_correct({.ways = 3, .queries = 2}, std::vector<float>(18)), 2);
  EXPECT_EQ(count_correct({.ways = 2}, std::vector<float>{1, 0, 0, 1}), 2);
}

TEST(Subsets, AreExactBalancedAndNested) {
  Dataset dataset{.classes = {"few", "many", "more"}};
  for (int i = 0; i < 42; ++i) dataset.videos.push_back({.label = i < 2 ? 0 : 1 + i % 2});
  const VideoNumbers all = dataset.labelled(std::nullopt);
  const auto sizes = [&](const VideoNumbers& videos) {
    const auto classes = by_class(dataset, videos);
    return VideoNumbers{classes[0].size(), classes[1].size(), classes[2].size()};
  };
  const VideoNumbers twelve = balanced_subset(dataset, all, 12, 0);
  EXPECT_EQ(sizes(twelve), (VideoNumbers{2, 5, 5}));
  EXPECT_TRUE(std::ranges::includes(twelve, balanced_subset(dataset, all, 7, 0)));
  EXPECT_NE(balanced_subset(dataset, all, 12, 1), twelve);

  const std::vector<VideoNumbers> folds = stratified_folds(dataset, all, 2, 0);
  EXPECT_EQ(sizes(folds[0]), (VideoNumbers{1, 10, 10}));
  VideoNumbers both;
  std::ranges::merge(folds[0], folds[1], std::back_inserter(both));
  EXPECT_EQ(both, all);
}

}  // namespace
}  // namespace reelmark::test
