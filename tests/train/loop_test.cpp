#include "train/loop.hpp"

#include "core/faults.hpp"
#include "dist/devices.hpp"
#include "dist/messages.hpp"
#include "gpu/gpu.hpp"
#include "helpers/ranks.hpp"
#include "reelmark/engine/network.hpp"
#include "tasks/few_shot/episode_context.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::test {
namespace {

// The three steps of tools/fixtures/few_shot.py, one to an epoch.
class ThreeSteps {
 public:
  explicit ThreeSteps(const Cluster& cluster)
      : cluster_(cluster),
        sum_(mpi_sum(cluster.world)),
        file_(nn::open_checkpoint(fixture("few_shot/training.safetensors"))),
        config_{.epochs = 3,
                .optimiser = {.weight_decay = 0.5, .undecayed = {"cls_token"}},
                .lr = [](std::size_t step) { return std::array{0.01, 0.02, 0.005}.at(step); },
                .folder = broadcast(cluster.world, here_.path()),
                .save_seconds = 0} {}

  static constexpr TrokensHead head{.width = 8, .heads = 2, .frames = 3, .cells = 6, .points = 5};
  TrainConfig& config() { return config_; }
  const at::Tensor& expected(const std::string& key) const { return file_.tensors.at(key); }

  // `before_step` may throw.
  TrainedWeights run(
      const std::function<void(std::size_t)>& before_step = [](std::size_t) {},
      const std::function<double(const nn::NamedTensors&)>& validate = {}) const {
    const auto backward = [&](const nn::NamedTensors& weights, const Step& step) {
      before_step(step.number);
      TrokensEpisode episode{
          .shape = {.ways = 2, .shots = 2, .queries = 3}, .classes = {3, 1}, .videos_at_once = 2};
      // In runs, so that with several ranks one has only supports and another only queries.
      for (std::int64_t video = 0; video < 10; ++video) {
        if (video * cluster_.world.size() / 10 == cluster_.world.rank()) episode.own.push_back(video);
      }
      episode.forward = [&](std::size_t first, std::size_t count) {
        const auto part = [&](const char* key) {
          return expected(key)
              .narrow(0, episode.own[first], static_cast<std::int64_t>(count))
              .to(devices_of(cluster_.placement)[0]);
        };
        return head(
            {weights}, part("patches"),
            {.positions = part("positions"), .visible = part("visible"), .attended = part("attended")});
      };
      return trokens_backward(head, {weights}, episode, *sum_);
    };
    cluster_.world.together([&] {
      run_training(
          config_,
          {.initial = head.weights(4).read(file_, "before.", {}), .backward = backward, .validate = validate},
          *sum_, cluster_);
    });
    TrainedWeights trained = *read_trained(config_.folder);
    cluster_.world.barrier();
    return trained;
  }

  void expect_pytorchs(const TrainedWeights& trained) const {
    for (std::int64_t step = 0; step < 3; ++step)
      EXPECT_NEAR(trained.history.losses.at(step), expected("losses")[step].item<double>(), 1e-4);
    for (const auto& [name, tensor] : trained.values.tensors) {
      if (name.ends_with("qkv.bias"))
        continue;  // The keys' part has only rounding for a gradient, which Adam scales up.
      const at::Tensor change = expected("after." + name) - expected("before." + name);
      EXPECT_LT((tensor - expected("after." + name)).norm().item<double>(),
                1e-3 * change.norm().item<double>())
          << name;
    }
  }

 private:
  Cluster cluster_;
  std::unique_ptr<TensorSum> sum_;
  Scratch here_;
  nn::Checkpoint file_;
  TrainConfig config_;
};

TEST(Ranks, TrokensTrainsAsPyTorchDoes) {
  const ThreeSteps steps({.world = world()});
  steps.expect_pytorchs(steps.run());
  EXPECT_EQ(ThreeSteps::head.flops(), steps.expected("flops").item<double>());
}

TEST(Ranks, TrainingResumesOnAnotherRankCount) {
  ThreeSteps together({.world = world()});
  if (world().is_root()) {
    ThreeSteps alone({});
    alone.config().folder = together.config().folder;
    const auto stop = [](std::size_t step) {
      if (step == 2) throw std::runtime_error("stopped");
    };
    EXPECT_EQ(message_of<std::runtime_error>([&] { alone.run(stop); }), "stopped");
  }
  together.expect_pytorchs(together.run([](std::size_t step) { EXPECT_EQ(step, 2); }));
}

TEST(Ranks, TrainingKeepsTheBestValidatedEpoch) {
  ThreeSteps steps({.world = world()});
  steps.config().validate_every = 1;
  std::vector<at::Tensor> seen;
  const TrainedWeights trained = steps.run([](std::size_t) {},
                                           [&](const nn::NamedTensors& weights) {
                                             seen.push_back(weights.at("cls_token").clone());
                                             return std::array{0.5, 0.7, 0.6}.at(seen.size() - 1);
                                           });
  EXPECT_EQ(trained.history.epoch, 2);
  EXPECT_TRUE(trained.values.tensors.at("cls_token").equal(seen.at(1)));
  EXPECT_FALSE(seen.at(1).equal(seen.at(2)));
}

// The weight falls by one a step, so the first epoch is the best.
TEST(Ranks, TheBestEpochIsKeptBesideTheLastIfAllWereValidatedAlike) {
  const Scratch here;
  const auto train_resumed = [&](const fs::path& folder, const fs::path& first, const fs::path& then) {
    TrainConfig config{.epochs = 3,
                       .validate_every = first.empty() ? 0U : 1U,
                       .optimiser = {.kind = Optimiser::Kind::sgd},
                       .lr = [](std::size_t) { return 1.0; },
                       .folder = folder,
                       .best_folder = first,
                       .save_seconds = 0};
    bool stops = true;
    const TrainHooks hooks{
        .initial = {{"w", at::zeros({1})}},
        .backward =
            [&](const nn::NamedTensors& weights, const Step& step) {
              if (step.number == 2 && std::exchange(stops, false)) throw Interrupted();
              weights.at("w").sum().backward();
              return 1.0;
            },
        .validate = [](const nn::NamedTensors& weights) { return weights.at("w").item<double>(); }};
    EXPECT_THROW(run_training(config, hooks, *mpi_sum({}), {}), Interrupted);
    config.validate_every = 1;
    config.best_folder = then;
    run_training(config, hooks, *mpi_sum({}), {});
    EXPECT_EQ(read_trained(folder)->values.tensors.at("w").item<double>(), -3);
    EXPECT_EQ(read_trained(folder)->history.epoch, 3);
    return read_trained(then);
  };
  const TrainedWeights best = train_resumed(here / "a", here / "best", here / "best").value();
  EXPECT_EQ(best.values.tensors.at("w").item<double>(), -1);
  EXPECT_EQ(best.history.epoch, 1);
  EXPECT_FALSE(train_resumed(here / "b", here / "one", here / "another"));
  EXPECT_FALSE(train_resumed(here / "c", {}, here / "later"));
}

TEST(Ranks, GradientsAreClippedAndTheAverageSurvivesAResume) {
  const Scratch here;
  const Cluster cluster{.world = world()};
  const TrainConfig config{.epochs = 2,
                           .optimiser = {.kind = Optimiser::Kind::sgd, .clip_norm = 1, .ema_decay = 0.75},
                           .lr = [](std::size_t) { return 1.0; },
                           .folder = broadcast(world(), here.path()),
                           .save_seconds = 0};
  const auto train_until = [&](std::size_t stop) {
    const auto backward = [&](const nn::NamedTensors& weights, const Step& step) {
      if (step.number == stop) throw std::runtime_error("stopped");
      weights.at("w").grad().add_(at::tensor({3.0F, 4.0F}), (step.number == 0 ? 1 : 0.1) / world().size());
      return 0.0;
    };
    world().together([&] {
      run_training(config, {.initial = {{"w", at::zeros(2)}}, .backward = backward}, *mpi_sum(world()),
                   cluster);
    });
  };
  EXPECT_THROW(train_until(1), std::runtime_error);
  train_until(0);
  // The weights go to -(0.6, 0.8) and then -(0.9, 1.2), of which the average has 3/16 and 1/4.
  EXPECT_TRUE(read_trained(config.folder)->values.tensors.at("w").allclose(at::tensor({-0.3375F, -0.45F})));
  world().barrier();
}

TEST(Ranks, DamagedWeightsAreNotUsed) {
  ThreeSteps steps({});
  steps.run();
  std::string bytes = read_bytes(trained_file(steps.config().folder));
  bytes.back() ^= 1;
  write_atomically(trained_file(steps.config().folder), bytes);
  EXPECT_FALSE(read_trained(steps.config().folder));
}

TEST(Ranks, TheRateFollowsTheAuthorsSchedule) {
  for (const auto& [epoch, rate] : {std::pair{0, 1e-6},
                                    {3, 1e-6 + 3 * (1e-4 - 1e-6) / 5},
                                    {5, 1e-4},
                                    {19, 1e-4},
                                    {20, 1e-5},
                                    {39, 1e-5},
                                    {40, 1e-6}})
    EXPECT_NEAR(trokens_lr(1e-4, epoch, 50), rate, 1e-15) << epoch;
}

TEST_F(Gpu, MatchingAndTrainingAgreeWithTheCpu) {
  const Cluster gpu{.placement = {.gpus = {0}}};
  configure_torch(gpu.placement);
  const ThreeSteps steps(gpu);
  steps.expect_pytorchs(steps.run());

  InMemory videos(golden_uniform("frames", {15, 8, 12}), {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2});
  const JobModel exact{.network = {.precision = "fp32"}};
  videos.graph.state().model = &exact;  // Otherwise TRX would use TF32.
  const EpisodeSet set(videos.dataset, videos.dataset.labelled(Split::test), {.ways = 3, .shots = 2}, 100, 0);
  for (const char* name : {"'prototype'", "'tsn'", "'simpleshot'", "'nearest'", "'bimhm'", "'otam'",
                           "{name = 'trx', width = 10, weights = 'few_shot/trx.pt'}"}) {
    const auto logits = [&](const Cluster& cluster) {
      const EpisodeContext context{.graph = videos.graph, .episodes = set, .cluster = cluster};
      return tabled_if_cheaper(set_up(name, context), context).logits(batch_of(set, 0, set.size()));
    };
    EXPECT_TRUE(logits(gpu).is_cuda()) << name;
    EXPECT_LT((logits(gpu).cpu() - logits({})).abs().max().item<double>(), 1e-4) << name;
  }
}

}  // namespace
}  // namespace reelmark::test
