// The false alarms and the power that docs/results.md states. REELMARK_TEST_TRIALS sets the trials.
#include <random>
#include <valarray>

#include "helpers/files.hpp"
#include "report/results/pairing.hpp"
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::test {
namespace {

const int trials = std::stoi(environment("REELMARK_TEST_TRIALS").value_or("200"));

bool is_a_drop(const Difference& difference, std::size_t comparisons = 1) {
  return difference.value + difference.half_width(comparisons) < 0;
}

struct Rates {
  double alarms = 0;
  double drop = 0;
  double naive_alarms = 0;

  void print(const std::string& name) const {
    fmt::println("{}: a drop of {:.2f} points, alarms in {:.1f} %, and in {:.1f} % without the correction",
                 name, 100 * drop, 100 * alarms, 100 * naive_alarms);
  }
};

// The models disagree on 8 % of the videos.
Rates on_videos(std::size_t videos, double drop, std::size_t comparisons) {
  std::mt19937_64 random(videos);
  std::discrete_distribution<int> change({0.04 + drop / 2, 0.92, 0.04 - drop / 2});
  Rates rates{.drop = drop};
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<Difference> rows;
    while (rows.size() < comparisons) {
      std::vector<double> changes(videos);
      for (double& each : changes) each = change(random) - 1;
      rows.push_back(paired_videos(changes, std::vector(videos, 1.0)));
    }
    rates.alarms +=
        std::ranges::any_of(rows, [&](const Difference& row) { return is_a_drop(row, comparisons); })
            ? 1.0 / trials
            : 0;
    rates.naive_alarms +=
        std::ranges::any_of(rows, [](const Difference& row) { return is_a_drop(row); }) ? 1.0 / trials : 0;
  }
  rates.print(fmt::format("{} rows of {} videos", comparisons, videos));
  return rates;
}

// The changes of the clips of one recording have a correlation of 0.5.
Rates on_recordings(std::size_t recordings, std::size_t clips) {
  std::mt19937_64 random(recordings);
  std::discrete_distribution<int> change({0.04, 0.92, 0.04});
  std::bernoulli_distribution follows(std::sqrt(0.5));
  Rates rates;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> changes;
    std::vector<int> groups;
    for (int recording = 0; std::cmp_less(recording, recordings); ++recording) {
      const int shared = change(random);
      groups.insert(groups.end(), clips, recording);
      while (changes.size() < groups.size())
        changes.push_back((follows(random) ? shared : change(random)) - 1);
    }
    const std::vector weights(changes.size(), 1.0);
    rates.alarms += is_a_drop(paired_videos(changes, weights, {.groups = groups})) ? 1.0 / trials : 0;
    rates.naive_alarms += is_a_drop(paired_videos(changes, weights)) ? 1.0 / trials : 0;
  }
  rates.print(fmt::format("{} recordings of {} clips", recordings, clips));
  return rates;
}

// The nearest class mean answers, from few training videos. Each model sees every video with an error of its
// own.
Rates on_a_probe(int classes, int trained, int tested) {
  using Point = std::valarray<double>;
  std::mt19937_64 random(classes);
  std::normal_distribution<double> normal;
  const auto near = [&](Point point, double deviation) {
    for (double& coordinate : point) coordinate += deviation * normal(random);
    return point;
  };
  const double shrink = 1 / std::sqrt(trained);
  Rates rates;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<Point> centres;
    std::array<std::vector<Point>, 2> means;
    for (int label = 0; label < classes; ++label) {
      const Point sampled = near(centres.emplace_back(near(Point(16), 0.7)), shrink);
      for (std::vector<Point>& own : means) own.push_back(near(sampled, 0.7 * shrink));
    }
    Dependence dependence{.training_videos = static_cast<std::size_t>(classes * trained)};
    std::vector<double> changes;
    for (int video = 0; video < classes * tested; ++video) {
      const int label = dependence.labels.emplace_back(video % classes);
      const Point place = near(centres[label], 1);
      const auto hit = [&](const std::vector<Point>& own) {
        const Point seen = near(place, 0.7);
        const auto distance = [&](const Point& mean) { return ((mean - seen) * (mean - seen)).sum(); };
        return std::ranges::min_element(own, {}, distance) - own.begin() == label ? 1 : 0;
      };
      const int before = hit(means[0]);
      changes.push_back(hit(means[1]) - before);
    }
    const std::vector weights(changes.size(), 1.0);
    rates.alarms += is_a_drop(paired_videos(changes, weights, dependence)) ? 1.0 / trials : 0;
    rates.naive_alarms += is_a_drop(paired_videos(changes, weights)) ? 1.0 / trials : 0;
  }
  rates.print(fmt::format("a probe of {} classes, with {} training and {} test videos each", classes, trained,
                          tested));
  return rates;
}

// Class c lies about c on a line, and the nearest mean answers.
Json run_episodes(const EpisodeSet& episodes, const std::vector<double>& places, const Names& classes) {
  Answers answers(episodes.size() * episodes.max_queries());
  episodes.visit_all([&](std::size_t index, const Episode& episode) {
    const std::size_t shots = episode.shape.shots;
    std::vector<double> means(episode.shape.ways);
    for (std::size_t i = 0; i < episode.support.size(); ++i)
      means[i / shots] += places[episode.support[i]] / static_cast<double>(shots);
    for (std::size_t i = 0; i < episode.query.size(); ++i) {
      const auto nearest = std::ranges::min_element(
          means, {}, [&](double mean) { return std::abs(mean - places[episode.query[i]]); });
      answers[index * episodes.max_queries() + i] = static_cast<std::int16_t>(nearest - means.begin());
    }
  });
  return score_episodes(episodes, answers, classes).outcomes;
}

// Each trial has fresh videos. The models see the same in each, with an error of their own that is 0.7 for
// the base. The `clips` of one recording look alike.
Rates on_episodes(int classes, int members, std::size_t shots, std::size_t count, double error,
                  int clips = 1) {
  Dataset dataset;
  for (int video = 0; video < classes * members; ++video)
    dataset.videos.push_back(
        {.label = video / members, .split = Split::test, .group = std::to_string(video / clips)});
  for (int label = 0; label < classes; ++label) dataset.classes.push_back(std::to_string(label));
  std::mt19937_64 random(shots);
  std::normal_distribution<double> normal;
  Rates rates;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> base;
    std::vector<double> fresh;
    for (int first = 0; first < classes * members; first += clips) {
      const double place = dataset.videos[first].label + normal(random);
      base.insert(base.end(), clips, place + 0.7 * normal(random));
      fresh.insert(fresh.end(), clips, place + error * normal(random));
    }
    const EpisodeSet episodes(dataset, dataset.labelled(Split::test), {.ways = 5, .shots = shots}, count,
                              trial);
    Json before = run_episodes(episodes, base, dataset.classes);
    const Json after = run_episodes(episodes, fresh, dataset.classes);
    const Difference difference = pair_episodes(before, after).difference;
    rates.drop -= difference.value / trials;
    rates.alarms += is_a_drop(difference) ? 1.0 / trials : 0;
    before.erase("pool");
    rates.naive_alarms += is_a_drop(pair_episodes(before, after).difference) ? 1.0 / trials : 0;
  }
  rates.print(fmt::format("{} episodes of {} shots on {} x {} videos", count, shots, classes, members));
  return rates;
}

// 2.5 %, and three deviations of the simulation.
const double max_alarms = 0.025 + 3 * std::sqrt(0.025 / trials);

TEST(GateSimulation, OnVideos) {
  EXPECT_LT(on_videos(50, 0, 1).alarms, max_alarms);
  EXPECT_LT(on_videos(3783, 0, 1).alarms, max_alarms);
  const Rates many = on_videos(3783, 0, 20);
  EXPECT_LT(many.alarms, max_alarms);
  EXPECT_GT(many.naive_alarms, 0.25);
  // The deviation is the root of 0.08 / 3783, so the normal law gives 0.56 and 0.99.
  EXPECT_NEAR(on_videos(3783, 0.01, 1).alarms, 0.56, 0.11);
  EXPECT_GT(on_videos(3783, 0.02, 1).alarms, 0.95);
}

TEST(GateSimulation, OnClipsOfTheSameRecordings) {
  const Rates rates = on_recordings(707, 5);  // About as in UCF-101's test split.
  EXPECT_LT(rates.alarms, max_alarms);
  EXPECT_GT(rates.naive_alarms, max_alarms);
  EXPECT_LT(on_recordings(20, 100).alarms, max_alarms);
}

TEST(GateSimulation, OnAProbeWithFewTrainingVideos) {
  const Rates rates = on_a_probe(10, 2, 100);
  EXPECT_LT(rates.alarms, max_alarms);
  EXPECT_GT(rates.naive_alarms, max_alarms);
}

TEST(GateSimulation, ACollapseIsFoundAmongTwoClasses) {
  Dependence dependence{.labels = std::vector(50, 0), .training_videos = 100};
  dependence.labels.resize(100, 1);
  std::vector changes(50, -1.0);
  changes.resize(100, 0);
  EXPECT_TRUE(is_a_drop(paired_videos(changes, std::vector(100, 1.0), dependence)));
}

TEST(GateSimulation, OnEpisodes) {
  for (const std::size_t shots : {1, 5}) {
    const Rates small = on_episodes(10, 15, shots, 10'000, 0.7);
    EXPECT_LT(small.alarms, max_alarms);
    EXPECT_GT(small.naive_alarms, 0.25);
  }
  EXPECT_LT(on_episodes(10, 15, 5, 2'000, 0.7, 5).alarms, max_alarms);
}

TEST(GateSimulation, OnEpisodesOfALargePool) {
  EXPECT_LT(on_episodes(24, 100, 5, 10'000, 0.7).alarms, max_alarms);
}

TEST(GateSimulation, ADropOnEpisodesIsFound) {
  EXPECT_GT(on_episodes(24, 100, 5, 10'000, 0.85).alarms, 0.5);
  EXPECT_GT(on_episodes(24, 100, 5, 10'000, 1).alarms, 0.95);
}

}  // namespace
}  // namespace reelmark::test
