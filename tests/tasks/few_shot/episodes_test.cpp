#include <random>
#include <set>

#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::test {
namespace {

// Class c is named by letter c, and its videos are a0, a1 and so on.
Dataset lettered(const std::vector<int>& sizes) {
  Dataset dataset{.source = "clips.csv"};
  for (const int size : sizes) {
    const int label = static_cast<int>(dataset.classes.size());
    const std::string name = dataset.classes.emplace_back(1, 'a' + label);
    for (int i = 0; i < size; ++i) dataset.videos.push_back({.id = name + std::to_string(i), .label = label});
  }
  return dataset;
}

TEST(Episodes, AllQueriesAreTheRestOfEachClass) {
  const Dataset dataset = lettered({3, 5, 9});
  const EpisodeSet set(dataset, dataset.labelled(Split::test),
                       {.ways = 2, .shots = 2, .queries = all_queries}, 50, 0);
  EXPECT_EQ(set.max_queries(), 10);
  std::set<std::size_t> sizes;
  set.visit_all([&](std::size_t, const Episode& episode) {
    std::set rows(episode.support.begin(), episode.support.end());
    rows.insert(episode.query.begin(), episode.query.end());
    EXPECT_EQ(rows.size(), episode.query.size() + 4);
    sizes.insert(rows.size());
  });
  EXPECT_EQ(sizes, (std::set<std::size_t>{8, 12, 14}));
}

TEST(Episodes, DrawnByRecordingNeverShareOneWithinAClass) {
  Dataset dataset = lettered({8, 8, 9});
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) dataset.videos[i].group = std::to_string(i / 2);
  const Videos videos = dataset.labelled(Split::test);
  for (const std::size_t queries : {std::size_t{2}, all_queries}) {
    std::set<std::size_t> used;
    const EpisodeSet set(dataset, videos, {.ways = 2, .shots = 2, .queries = queries, .by_recording = true},
                         200, 0);
    set.visit_all([&](std::size_t, const Episode& episode) {
      std::set<std::size_t> supports;
      for (const std::size_t row : episode.support) supports.insert(row / 2);
      EXPECT_EQ(supports.size(), 4);
      EXPECT_GE(episode.query.size(), queries == all_queries ? 8 : 4);
      for (const std::size_t row : episode.query) EXPECT_FALSE(supports.contains(row / 2));
      used.insert(episode.support.begin(), episode.support.end());
    });
    EXPECT_EQ(used.size(), videos.size());
  }
  EXPECT_TRUE(mentions(
      episode_shortage(dataset, videos, {.ways = 2, .shots = 4, .by_recording = true}, "test").value_or(""),
      {"the class 'a' has 4 recordings"}));
}

TEST(EpisodeFiles, AreScoredByEpisodeAndByClass) {
  const Scratch here;
  const Dataset dataset = lettered({4, 4, 2});
  const std::string text = R"({"support":[["a0"],["b0"]],"query":[["a1","a2","a3"],["b1"]]}
{"support":[["c0"],["a1"]],"query":[["c1"],["a0"]]}
)";
  const RecordedEpisodes recorded = read_episode_file(here.write("clean.jsonl", text), dataset);
  const EpisodeSet set(dataset, recorded);
  const Scores scores = score_episodes(set, {0, 1, 1, 1, /**/ 0, 0, 1, 1}, dataset.classes);
  EXPECT_DOUBLE_EQ(scores.metrics[0].value, (2.0 / 4 + 1.0 / 2) / 2);
  EXPECT_EQ(to_text(scores.outcomes["queries"]), "[4,2]");
  EXPECT_EQ(
      to_text(scores.outcomes["per_class"][0]),
      R"({"class":"a","queries":4,"correct":1,"accuracy":0.25,"confusions":[{"class":"b","queries":2},{"class":"c","queries":1}]})");
  EXPECT_EQ(scores.outcomes["per_class"][2]["accuracy"], 1);

  write_episode_file(here / "again.jsonl", set, dataset);
  EXPECT_EQ(read_bytes(here / "again.jsonl"), text);
  const std::string as_typed =
      "\xEF\xBB\xBF"
      R"({"query": [["a1", "a2", "a3"], ["b1"]], "support": [["a0"], ["b0"]], "note": 1} )"
      "\r\n\r\n" +
      text.substr(text.find('\n') + 1);
  EXPECT_EQ(read_episode_file(here.write("typed.jsonl", as_typed), dataset).digest, recorded.digest);
}

TEST(EpisodeFiles, MistakesAreNamedWithTheirLine) {
  const Scratch here;
  const std::string good = R"({"support":[["a0"],["b0"]],"query":[["a1"],["b1"]]})";
  const std::vector<std::pair<std::string, Names>> cases = {
      {R"({"support":[["a0"],["b9"]],"query":[["a1"],["b1"]]})", {"'b9' is not in clips.csv"}},
      {R"({"support":[["a0"],["b0"]],"query":[["b1"],["a1"]]})", {"'b1' is of the class 'b'", "'a0'"}},
      {R"({"support":[["a0"],["b0"]],"query":[["a0"],["b1"]]})", {"'a0' is in the episode twice"}},
      {R"({"support":[["a0"],["a2"]],"query":[["a1"],["a3"]]})", {"class 'a' has two lists"}},
      {R"({"support":[["a0"],["b0","b2"]],"query":[["a1"],["b1"]]})", {"same number of supports"}},
      {R"({"support":[["a0","a2"],["b0","b2"]],"query":[["a1"],["b1"]]})", {"2-way 2-shot", "2-way 1-shot"}},
      {R"({"support":[["a0"],["b0"]],"query":[["a1"]]})", {"support has 2 classes and query has 1"}},
      {R"({"support":[["a0"],["b0"]],"query":[[],[]]})", {"no query"}},
      {R"({"support":["a0","b0"],"query":["a1","b1"]})", {"expected {\"support\""}},
      {good.substr(0, 20), {"on one line"}}};
  for (auto [line, parts] : cases) {
    const fs::path file = here.write("bad.jsonl", good + "\n" + line);
    parts.emplace_back("bad.jsonl:2");
    EXPECT_TRUE(mentions(message_of<InputError>([&] { read_episode_file(file, lettered({4, 4})); }), parts));
  }
}

// A fresh pool of videos on a line, class c about c, answered by the nearest mean. Those of a group look
// alike.
Metric on_a_fresh_pool(const Dataset& dataset, const EpisodeShape& shape, std::size_t episodes,
                       std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<double> places;
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) {
    const Video& video = dataset.videos[i];
    const bool repeats = i > 0 && !video.group.empty() && video.group == dataset.videos[i - 1].group;
    places.push_back(repeats ? places.back() : video.label + std::normal_distribution()(random));
  }
  const EpisodeSet set(dataset, dataset.labelled(Split::test), shape, episodes, seed);
  Answers answers(episodes * set.max_queries());
  set.visit_all([&](std::size_t index, const Episode& episode) {
    std::vector<double> means(shape.ways);
    for (std::size_t i = 0; i < episode.support.size(); ++i)
      means[i / shape.shots] += places[episode.support[i]] / static_cast<double>(shape.shots);
    for (std::size_t i = 0; i < episode.query.size(); ++i) {
      const auto nearest = std::ranges::min_element(
          means, {}, [&](double mean) { return std::abs(mean - places[episode.query[i]]); });
      answers[index * set.max_queries() + i] = static_cast<std::int16_t>(nearest - means.begin());
    }
  });
  return score_episodes(set, answers, dataset.classes).metrics[0];
}

TEST(Intervals, OnlyThePoolsCoversWhatOtherVideosWouldGive) {
  const Dataset dataset = lettered({20, 20, 25, 25, 30, 40});
  for (const EpisodeShape shape : {EpisodeShape{3, 1, 1}, {3, 5, 1}, {3, 2, all_queries}}) {
    constexpr int pools = 400;
    std::vector<Metric> metrics;
    double truth = 0;
    for (int pool = 0; pool < pools; ++pool)
      truth +=
          metrics.emplace_back(on_a_fresh_pool(dataset, shape, shape.queries == 1 ? 2000 : 400, pool)).value /
          pools;
    const auto covers = [&](const auto& interval) { return interval.low <= truth && truth <= interval.high; };
    const auto by_pool =
        std::ranges::count_if(metrics, covers, [](const Metric& metric) { return metric.intervals.at(0); });
    const auto customary = std::ranges::count_if(metrics, covers);
    fmt::println("{} shots: of {} pools, {} and {} are covered", shape.shots, pools, by_pool, customary);
    EXPECT_NEAR(by_pool, 0.95 * pools, 13);  // Three deviations.
    EXPECT_LT(customary, 0.6 * pools);
  }
}

TEST(Intervals, ThePoolsAllowsForClipsOfOneRecording) {
  Dataset dataset = lettered({60, 60, 60, 60, 60, 60});
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) dataset.videos[i].group = std::to_string(i / 4);
  for (const EpisodeShape shape : {EpisodeShape{3, 1, 1}, {3, 1, 1, true}, {3, 5, 1, true}}) {
    constexpr int pools = 400;
    std::vector<Metric> metrics;
    double truth = 0;
    for (int pool = 0; pool < pools; ++pool)
      truth += metrics.emplace_back(on_a_fresh_pool(dataset, shape, 4000, pool)).value / pools;
    const auto covers = [&](const Metric& metric) {
      return metric.intervals.at(0).low <= truth && truth <= metric.intervals.at(0).high;
    };
    EXPECT_NEAR(std::ranges::count_if(metrics, covers), 0.95 * pools, 13);  // Three deviations.
  }
}

TEST(Episodes, DrawClassesEvenlyAndNoVideoTwice) {
  // One class is far larger than the others, and no likelier for it.
  const Dataset dataset = lettered({3, 3, 4, 90});
  const EpisodeSet set(dataset, dataset.labelled(Split::test), {.ways = 2, .shots = 2, .queries = 1}, 4000,
                       0);
  const std::vector<int>& labels = set.labels();
  Videos seventh;
  set.visit(7, 1, [&](std::size_t, const Episode& episode) { seventh = episode.support; });
  std::vector<int> drawn(4);
  set.visit_all([&](std::size_t index, const Episode& episode) {
    std::set rows(episode.support.begin(), episode.support.end());
    rows.insert(episode.query.begin(), episode.query.end());
    ASSERT_EQ(rows.size(), 6);
    ASSERT_NE(labels[episode.query[0]], labels[episode.query[1]]);
    for (std::size_t shot = 0; shot < 4; ++shot)
      ASSERT_EQ(labels[episode.support[shot]], labels[episode.query[shot / 2]]);
    for (const std::size_t row : episode.query) ++drawn[labels[row]];
    if (index == 7) {
      EXPECT_EQ(episode.support, seventh);
    }
  });
  for (const int count : drawn) EXPECT_NEAR(count, 2000, 140);
}

}  // namespace
}  // namespace reelmark::test
