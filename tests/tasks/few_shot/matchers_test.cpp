#include <numeric>

#include "core/kernels/kernels.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/few_shot/episode_context.hpp"
#include "tasks/few_shot/matchers/measures.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::test {
namespace {

Json golden(const std::string& name) { return read_json_object(fixture("golden/" + name + ".json")); }

double error(const at::Tensor& values, const Json& expected) {
  return (values - golden_tensor(expected).view(values.sizes())).abs().max().item<double>();
}

// One of the golden files' episodes: its supports and then its queries, and its centre as a training video.
struct GoldenEpisode {
  explicit GoldenEpisode(const Json& given)
      : frames(at::cat({golden_tensor(given["support"]), golden_tensor(given["query"])})),
        labels(given["support_labels"].get<std::vector<int>>()) {
    const std::size_t supports = labels.size();
    const std::size_t ways = std::ranges::max(labels) + 1;
    labels.resize(frames.size(0));
    recorded.videos.resize(labels.size());
    std::iota(recorded.videos.begin(), recorded.videos.end(), 0);
    Episode& episode =
        recorded.episodes.emplace_back(Episode{.shape = {.ways = ways, .shots = supports / ways}});
    for (const std::size_t row : recorded.videos)
      (row < supports ? episode.support : episode.query).push_back(row);
    std::ranges::sort(episode.support, {}, [&](std::size_t row) { return labels[row]; });
    if (given.contains("centre"))
      frames = at::cat({frames, golden_tensor(given["centre"]).expand_as(frames.slice(0, 0, 1))});
  }

  at::Tensor logits(const std::string& matcher) const {
    const InMemory videos(frames, labels);
    const EpisodeSet episodes(videos.dataset, recorded);
    return set_up(matcher, {.graph = videos.graph, .episodes = episodes, .cluster = {}})
        .logits(batch_of(episodes, 0, 1));
  }

  at::Tensor frames;
  std::vector<int> labels;
  RecordedEpisodes recorded;
};

TEST(Matchers, MatchTheReferenceLogits) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"prototype", "logits_cosine", "'prototype'"},
      {"prototype", "logits_euclidean", "{name = 'prototype', distance = 'euclidean'}"},
      {"prototype", "logits_tsn", "'tsn'"},
      {"prototype", "logits_simpleshot",
       "{name = 'simpleshot', form = 'easyfsl', centre = true, normalise = true}"},
      {"prototype", "logits_cosine", "{name = 'simpleshot', form = 'easyfsl'}"},
      {"bimhm", "logits_molo", "'bimhm'"},
      {"bimhm", "logits_hyrsm", "{name = 'bimhm', form = 'hyrsm'}"},
      {"bimhm", "logits_trokens", "{name = 'bimhm', form = 'trokens'}"},
      {"otam", "logits", "'otam'"}};
  for (const auto& [file, field, matcher] : cases) {
    const Json episodes = golden(file)["episodes"];
    ASSERT_EQ(episodes.size(), 5);
    for (const Json& given : episodes)
      EXPECT_LT(error(GoldenEpisode(given).logits(matcher), given[field]), 1e-4)
          << matcher << " on " << given["name"];
  }
}

TEST(Matchers, MatchPlainPyTorchWhereThereIsNoReference) {
  const std::map<std::string, std::string> matchers = {
      {"cl2n", "'simpleshot'"},
      {"l2n", "{name = 'simpleshot', centre = false}"},
      {"un", "{name = 'simpleshot', centre = false, normalise = false}"},
      {"nearest_cosine", "'nearest'"},
      {"nearest_euclidean", "{name = 'nearest', distance = 'euclidean'}"},
      {"hyrsm_features", "{name = 'bimhm', form = 'hyrsm', average = 'features'}"},
      {"clip_fsar", "{name = 'otam', form = 'clip_fsar'}"},
      {"trx", "{name = 'trx', width = 10, weights = 'few_shot/trx.pt'}"}};
  const Json expected = read_json_object(fixture("few_shot/logits.json"));
  const Json episodes = golden("prototype")["episodes"];
  int compared = 0;
  for (const Json& given : episodes) {
    for (const auto& [name, logits] : expected.at(given["name"].get<std::string>()).items()) {
      EXPECT_LT(error(GoldenEpisode(given).logits(matchers.at(name)), logits), 1e-4)
          << name << " on " << given["name"];
      ++compared;
    }
  }
  EXPECT_EQ(compared, 36);
}

TEST(Matchers, SimpleShotTakesNoCentreFromTheTestedVideos) {
  Json given = golden("prototype")["episodes"][0];
  given.erase("centre");
  const GoldenEpisode untrained(given);
  EXPECT_TRUE(mentions(message_of<InputError>([&] { untrained.logits("'simpleshot'"); }),
                       {"train", "centre = false"}));
  const Json expected = read_json_object(fixture("few_shot/logits.json"));
  EXPECT_LT(error(untrained.logits("{name = 'simpleshot', centre = false}"),
                  expected.at(given["name"].get<std::string>()).at("l2n")),
            1e-4);
}

TEST(Matchers, OtamMatchesTheReferenceInEachDirectionAndDoesNotUnderflow) {
  const Json file = golden("otam");
  for (const Json& given : file["recursion"]) {
    const at::Tensor costs = golden_tensor(given["cost"]).to(at::kFloat);
    EXPECT_LT(error(alignment_distance(costs, 0.1), given["lambda_0_1"]), 1e-4) << given["name"];
    EXPECT_LT(error(alignment_distance(costs, 0.5), given["lambda_0_5"]), 1e-4) << given["name"];
  }
  for (const Json& given : file["episodes"]) {
    const at::Tensor costs = nn::ops::frame_costs(golden_tensor(given["query"]).unsqueeze(0),
                                                  golden_tensor(given["support"]).unsqueeze(0), 0.01);
    const at::Tensor backward = costs.transpose(0, 1);
    EXPECT_LT(error(alignment_distance(costs, 0.1), given["forward"]), 1e-6);
    EXPECT_LT(error(alignment_distance(backward, 0.1), given["backward"]), 1e-6);
    EXPECT_LT(
        error(alignment_distance(costs, 0.5) + alignment_distance(backward, 0.5), given["pair_lambda_0_5"]),
        1e-6);
  }
}

TEST(Matchers, OtamsKernelAgreesWithAtenInDoubles) {
  for (const auto& [rows, columns] : {std::pair{8, 8}, {1, 5}, {5, 1}, {3, 20}}) {
    const at::Tensor costs = 1 + golden_uniform("costs", {rows, columns, 3, 7}).to(at::kFloat);
    for (const double lambda : {1e-3, 0.1, 10.0}) {
      const at::Tensor expected = alignment_distance(costs.to(at::kDouble), lambda);
      EXPECT_TRUE(alignment_distance(costs, lambda).to(at::kDouble).allclose(expected, 1e-6, 2e-5))
          << rows << " x " << columns << " at " << lambda;
    }
  }
}

StoredTokens store(const Scratch& here, const at::Tensor& tokens) {
  StoredTokens stored{.folder = here.path()};
  ShardWriter writer(here.path(), 60);
  for (const at::Tensor& video : tokens.to(at::kFloat).unbind()) {
    VideoArrays arrays{.arrays = {{"descriptor", nn::as_matrix(frame_descriptors(video))},
                                  {"tokens", nn::as_matrix(video.flatten(0, 1))}}};
    arrays.video = stored.keys.emplace_back(digest_of(std::to_string(stored.keys.size())));
    writer.add(std::move(arrays));
  }
  writer.flush();
  return stored;
}

TEST(Matchers, PointTokensMatchTheReferenceLogits) {
  const Json episodes = golden("bimhm")["token_episodes"];
  ASSERT_EQ(episodes.size(), 2);
  for (const Json& given : episodes) {
    const Scratch here;
    const GoldenEpisode episode(given);
    const InMemory videos(episode.frames, episode.labels);
    const EpisodeSet set(videos.dataset, episode.recorded);
    const Matcher matcher =
        token_matcher(store(here, episode.frames), {.graph = videos.graph, .episodes = set, .cluster = {}});
    EXPECT_LT(error(matcher.logits(batch_of(set, 0, 1)), given["logits_trokens"]), 1e-4) << given["name"];
  }
}

// Classes of 5, 6, 7 and 8 videos.
const std::vector<int> uneven_labels = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0,
                                        1, 2, 3, 0, 1, 2, 3, 1, 2, 3, 2, 3, 3};

TEST(Matchers, PointTokensGiveTheSameUnderAnyMemoryCap) {
  const Scratch here;
  const at::Tensor tokens = golden_uniform("tokens", {26, 4, 300, 16});
  const InMemory videos(tokens, uneven_labels);
  const EpisodeSet set(videos.dataset, videos.dataset.labelled(Split::test),
                       {.ways = 3, .shots = 3, .queries = all_queries}, 60, 0);
  const StoredTokens stored = store(here, tokens);
  const EpisodeBatch all = batch_of(set, 0, set.size());
  const auto logits = [&](double memory) {
    return token_matcher(stored, {.graph = videos.graph, .episodes = set, .cluster = {}, .memory = memory})
        .logits(all);
  };
  const at::Tensor expected = -hausdorff_distance(nn::ops::frame_costs(
      tokens.index({all.query}).relu().mean(3), tokens.index({all.support}).mean(2).relu().mean(3), 0.01));
  // The largest class takes 614 kB, and one frame of it 154.
  for (const double memory : {8e9, 1e6, 3.2e5})
    EXPECT_LT((logits(memory) - expected).abs().max().item<double>(), 1e-5) << memory;
  EXPECT_TRUE(mentions(message_of<InputError>([&] { logits(3e5); }), {"largest class", "memory_gb"}));
}

TEST(Matchers, ATableOfPairsAndSmallBatchesChangeNoAnswer) {
  const InMemory videos(golden_uniform("frames", {26, 11, 701}), uneven_labels);
  const EpisodeSet set(videos.dataset, videos.dataset.labelled(Split::test),
                       {.ways = 4, .shots = 2, .queries = all_queries}, 40, 0);
  const Cluster cluster{.placement = {.threads = 3}};
  const EpisodeContext context{.graph = videos.graph, .episodes = set, .cluster = cluster};
  for (const char* name : {"'otam'", "'tsn'", "'nearest'", "{name = 'bimhm', form = 'hyrsm'}"}) {
    Matcher direct = set_up(name, context);
    const at::Tensor expected = direct.logits(batch_of(set, 0, set.size())).argmax(2).flatten();
    const Matcher tabled = tabled_if_cheaper(direct, context);
    ASSERT_NE(tabled.floats_per_pair, direct.floats_per_pair) << name;
    EXPECT_TRUE(at::tensor(run_episodes(tabled, context)).to(at::kLong).equal(expected)) << name;
    direct.floats_per_pair = 1 << 20;  // So that an episode's queries come in parts.
    EXPECT_TRUE(at::tensor(run_episodes(direct, context)).to(at::kLong).equal(expected)) << name;
  }
}

// The logits of one episode, [queries x ways].
std::vector<float> cpu_prototype_logits(const Matrix& features, const Episode& episode) {
  const auto rows = [](const Videos& all) {
    return at::tensor(std::vector<std::int64_t>(all.begin(), all.end()));
  };
  const EpisodeBatch batch{
      .support = rows(episode.support).view({1, static_cast<std::int64_t>(episode.shape.ways), -1}),
      .query = rows(episode.query).unsqueeze(0)};
  return nn::as_matrix(cpu_prototype_matcher(std::make_shared<Matrix>(features)).logits(batch)[0]).values;
}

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

    const std::vector<float> logits = cpu_prototype_logits(features, episode);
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
  EXPECT_NEAR(cpu_prototype_logits(features, {.shape = {.ways = 1}, .support = {0}, .query = {1}})[0],
              expected, 1e-6);
}

TEST(Episodes, EqualScoresEarnChance) {
  const InMemory videos(at::ones({9, 1, 2}), {0, 0, 0, 1, 1, 1, 2, 2, 2});
  const EpisodeSet episodes(videos.dataset, videos.graph.test_videos(), {.ways = 3, .queries = 2}, 4, 0);
  const Cluster cluster{.placement = {.threads = 1}};
  const EpisodeContext context{.graph = videos.graph, .episodes = episodes, .cluster = cluster};
  const Answers answers = run_episodes(set_up("'prototype'", context), context);
  EXPECT_EQ(answers, Answers(4 * 6, 0));
  EXPECT_NEAR(score_episodes(episodes, answers, videos.dataset.classes).metrics[0].value, 1.0 / 3, 1e-12);
}

TEST(FrameCosts, KernelsMatchTheirTwinForAnyShape) {
  for (const auto& [frames, width, queries] :
       {std::array<std::int64_t, 3>{1, 1, 1}, {8, 64, 5}, {11, 37, 13}, {3, 6, 3}}) {
    const at::Tensor videos = golden_uniform("frames", {9, frames, width});
    const at::Tensor query = (at::arange(2 * queries) % 9).view({2, -1});
    for (const std::int64_t shots : {1, 3}) {
      const at::Tensor groups = (at::arange(8 * shots) * 2 % 9).view({2, 4, -1});
      for (const nn::ops::FrameRule rule : {nn::ops::FrameRule{}, {.epsilon = 0.01, .rectify = true}}) {
        const at::Tensor twin = nn::ops::FrameBank(videos, rule).costs(query, groups);
        EXPECT_LT((nn::ops::FrameBank(videos.to(at::kFloat), rule).costs(query, groups) - twin)
                      .abs()
                      .max()
                      .item<double>(),
                  1e-6);
      }
    }
  }
}

TEST(FrameCosts, EveryInstructionSetAgrees) {
  constexpr std::int64_t count = 7;
  constexpr std::int64_t width = 22;
  const at::Tensor videos = golden_uniform("strips", {count, width + 1, 8});
  const at::Tensor frames = videos.slice(1, 0, width).mT().unsqueeze(0);
  std::vector<at::Tensor> fused;
  for (const kernels::Table* table : kernels::supported()) {
    const at::Tensor strips = videos.to(at::kFloat);
    std::vector<const float*> pointers;
    std::vector<kernels::Index> rows;
    std::vector<kernels::Index> columns;
    for (std::int64_t i = 0; i < count; ++i) {
      table->average_strips(&pointers.emplace_back(strips[i].data_ptr<float>()), 1, width, false,
                            strips[i].data_ptr<float>());
      rows.push_back(i * count);
      columns.push_back(i);
    }
    pointers.push_back(pointers[0]);
    const at::Tensor out = at::empty({8, 8, 1, count, count});
    std::vector<float> scratch(table->strip_costs_scratch(width));
    table->strip_costs({pointers.data(), rows.data(), count, out.stride(0), pointers.data(), columns.data(),
                        count, out.stride(1), width, 0.01F, out.data_ptr<float>(), scratch.data()});
    EXPECT_LT((out - nn::ops::frame_costs(frames, frames, 0.01)).abs().max().item<double>(), 1e-6)
        << table->name;
    if (table->wide) fused.push_back(out);
  }
  for (const at::Tensor& out : fused) EXPECT_TRUE(out.equal(fused[0]));
}

}  // namespace
}  // namespace reelmark::test
