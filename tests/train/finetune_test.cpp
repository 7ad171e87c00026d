#include <ATen/ATen.h>

#include "core/faults.hpp"
#include "dist/devices.hpp"
#include "dist/gpus.hpp"
#include "gpu/gpu.hpp"
#include "helpers/exported.hpp"
#include "helpers/ranks.hpp"
#include "models/model.hpp"
#include "reelmark/engine/network.hpp"
#include "tasks/finetune/finetuning.hpp"
#include "train/captured_pass.hpp"

namespace reelmark::test {
namespace {

const std::string adam = "micro_batch = 12\nweight_decay = 1e-4\nmilestones = [3]\n";

const std::map<std::string, std::string> recipes = {
    {"severe", adam},
    {"linear", adam + "trained = 'head'\nlearning_rate = 0.01"},
    {"charades",
     "optimiser = 'sgd'\nmomentum = 0.9\nlearning_rate = 0.0375\nwarmup_epochs = 2\nwarmup_rate = 1e-4\n"
     "milestones = [3]\nstep_decay = 0.1\nweight_decay = 0.01\nundecayed = "
     "'batch_norm'\nprecise_norm_batches = 2"},
    {"exported",
     "optimiser = 'sgd'\nmomentum = 0.9\nlearning_rate = 0.5\nweight_decay = 0.01\nundecayed = 'vectors'\n"
     "layer_decay = 0.75\nmicro_batch = 12"},
    {"videomae",
     "optimiser = 'adamw'\nschedule = 'cosine'\nrate_batch = 256\nlearning_rate = 0.1\nwarmup_rate = 0.01\n"
     "final_rate = 0.02\nwarmup_epochs = 2\nweight_decay = 0.5\nundecayed = 'vectors'\nlayer_decay = 0.75\n"
     "smoothing = 0.1\nmicro_batch = 5"}};

// The four steps of tools/fixtures/finetune.py, one to an epoch, with a head that starts at next to nothing.
class FourSteps {
 public:
  FourSteps(std::string name, Cluster cluster, const std::string& more_keys = "",
            const std::string& graph = "steady")
      : name_(std::move(name)),
        cluster_(std::move(cluster)),
        sum_(mpi_sum(cluster_.world)),
        expected_(nn::read_safetensors(fixture("finetune/steps.safetensors"))),
        model_(
            nn::open_checkpoint(name_ == "exported" ? exported_file(here_, graph)
                                                    : fixture(name_ == "videomae" ? "models/videomae_authors"
                                                                                  : "models/r2plus1d")),
            here_.toml(name_ == "videomae" ? "config.num_attention_heads = 2" : ""), 0),
        network_(model_.tunable()),
        job_{.recipe = {.epochs = 4, .batch_size = 12, .head_std = 1e-20},
             .network = &network_,
             .classes = 3,
             .multi_label = name_ == "charades"},
        folder_(cluster_.world.broadcast_bytes(here_.path())) {
    expected_.merge(nn::read_safetensors(fixture("exported/expected.safetensors")));
    job_.recipe.apply(here_.toml(recipes.at(name_)));
    job_.recipe.apply(here_.toml(more_keys));
  }

  FourSteps& with_seed(std::uint64_t seed) {
    job_.seed = seed;
    return *this;
  }
  void use(at::ScalarType type) { job_.type = type; }
  void use(std::unique_ptr<TensorSum> sum) { sum_ = std::move(sum); }

  // `before_pass` may throw.
  TrainedWeights run(const std::function<void(std::size_t step)>& before_pass = [](std::size_t) {}) {
    job_.clips = [&](std::size_t step, std::size_t pass) {
      before_pass(step);
      const auto part = [&](const char* key) {
        const auto begin = [&](std::size_t each) {
          return static_cast<std::int64_t>(job_.recipe.micro_batch_begin(each));
        };
        const at::Tensor turned = expected_.at(key).roll(static_cast<std::int64_t>(step), 0);
        return turned.slice(0, begin(pass), begin(pass + 1))
            .to(devices_of(cluster_.placement)[0], at::kFloat);
      };
      return LabelledClips{.clips = part("pixels") / 64 - 2,
                           .targets = part(job_.multi_label ? "actions" : "labels")};
    };
    cluster_.world.together([&] {
      finetune(job_, {.bucket_bytes = 2048, .folder = folder_, .save_seconds = 0}, *sum_, cluster_);
    });
    TrainedWeights trained = *read_trained(folder_);
    cluster_.world.barrier();
    return trained;
  }

  double expected_loss(std::int64_t step) const {
    return expected_.at(name_ + ".losses")[step].item<double>();
  }

  // Each weight within a share of how far it has moved.
  void expect_pytorchs(const TrainedWeights& trained, double share = 0.01) const {
    for (std::int64_t step = 0; step < 4; ++step)
      EXPECT_NEAR(trained.history.losses[step], expected_loss(step), share / 1000) << name_;
    nn::NamedTensors before = fresh_head(job_);
    before.merge(network_.initial_values());
    const auto stored = std::ranges::count_if(
        expected_, [&](const auto& each) { return each.first.starts_with(name_ + "."); });
    EXPECT_EQ(std::ssize(trained.values.tensors), stored - 1) << name_;
    // Adam magnifies the rounding of small gradients: here PyTorch's own fp32 is 15 % off its fp64.
    if (name_ == "severe") share *= 5;
    for (const auto& [key, found] : trained.values.tensors) {
      const at::Tensor& after = expected_.at(name_ + "." + key);
      EXPECT_LT((found - after).norm().item<double>(),
                share * (after - before.at(key)).norm().item<double>() + 1e-6)
          << name_ << ": " << key;
    }
  }

 private:
  std::string name_;
  Cluster cluster_;
  std::unique_ptr<TensorSum> sum_;
  Scratch here_;
  nn::NamedTensors expected_;
  Model model_;
  Tunable network_;
  Finetuning job_;
  fs::path folder_;
};

TEST(Ranks, FinetuningGivesPyTorchsLossesAndWeights) {
  for (const auto& [name, keys] : recipes) {
    FourSteps steps(name, {.world = world()});
    steps.expect_pytorchs(steps.run());
  }
}

TEST(Ranks, FinetuningAGraphWithAFixedBatchGivesPyTorchsLossesAndWeights) {
  FourSteps steps("exported", {.world = world()}, "", "steady_batch_5");
  steps.expect_pytorchs(steps.run(), /*share=*/1e-3);
}

TEST(Ranks, FinetuningWithDropoutAndRunningStatisticsIsAsOnOneRank) {
  for (const char* name : {"charades", "videomae"}) {
    const std::string keys = "dropout = 0.3\ndrop_path = 0.3\nprecise_norm_batches = 0";
    const TrainedWeights together = FourSteps(name, {.world = world()}, keys).run();
    const TrainedWeights alone = FourSteps(name, {}, keys).run();
    for (const auto& [key, weight] : alone.values.tensors)
      EXPECT_TRUE(together.values.tensors.at(key).allclose(weight, 1e-4, 1e-5)) << key;
    EXPECT_NE(alone.history.losses, FourSteps(name, {}).run().history.losses);
  }
}

TEST(Ranks, FinetuningResumesExactlyAfterOneRankFails) {
  FourSteps broken("charades", {.world = world()});
  const auto stop = [](std::size_t step) {
    if (step == 2 && world().rank() == world().size() - 1) throw std::runtime_error("stopped");
  };
  EXPECT_TRUE(mentions(message_of<std::runtime_error>([&] { broken.run(stop); }), {"stopped"}));
  const TrainedWeights resumed = broken.run([](std::size_t step) { EXPECT_GE(step, 2); });
  const TrainedWeights whole = FourSteps("charades", {.world = world()}).run();
  EXPECT_EQ(resumed.values.texts.at("checksum"), whole.values.texts.at("checksum"));
}

TEST(Ranks, MixedPrecisionStaysNearPyTorch) {
  for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
    FourSteps steps("videomae", {.world = world()});
    steps.use(type);
    const Json losses = steps.run().history.losses;
    EXPECT_NEAR(losses[3].get<double>(), steps.expected_loss(3), 1e-3);
    EXPECT_GT(steps.expected_loss(0) - steps.expected_loss(3), 3e-3);
  }
}

// Two weights in a bucket each. The backward pass waits, between them, for the first bucket's sum.
TEST(Ranks, GradientsAreSummedDuringTheBackwardPass) {
  class Noting final : public TensorSum {
   public:
    std::string name() const override { return "noting"; }
    void operator()(const at::Tensor& values) const override {
      (*sum_)(values);
      ++calls;
    }
    mutable std::atomic<int> calls = 0;

   private:
    std::unique_ptr<TensorSum> sum_ = mpi_sum(world());
  };
  const Noting sum;
  bool overlapped = false;
  const auto backward = [&](const nn::NamedTensors& weights, const Step& step) {
    const at::Tensor hidden = 2 * weights.at("early");
    hidden.register_hook([&, before = sum.calls.load()](const at::Tensor&) {
      for (int tries = 0; tries < 60'000 && sum.calls == before; ++tries)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      overlapped = sum.calls > before;
    });
    step.before_last_backward();
    (hidden * weights.at("late")).sum().backward();
    return 0.0;
  };
  const Scratch here;
  const TrainConfig config{.epochs = 1,
                           .optimiser = {.kind = Optimiser::Kind::sgd, .layers = {{"late", 1}}},
                           .lr = [](std::size_t) { return 1.0; },
                           .bucket_bytes = 1,
                           .folder = world().broadcast_bytes(here.path())};
  run_training(config,
               {.initial = {{"early", at::ones({1})}, {"late", at::full({1}, 3.0)}}, .backward = backward},
               sum, {.world = world()});
  EXPECT_TRUE(overlapped);
  const nn::NamedTensors weights = read_trained(config.folder)->values.tensors;
  EXPECT_EQ(weights.at("late").item<double>(), 3 - 2 * world().size());
  EXPECT_EQ(weights.at("early").item<double>(), 1 - 6 * world().size());
  world().barrier();
}

TEST(Ranks, AStopDuringValidationLosesNoStepAndNoScore) {
  const Scratch here;
  const TrainConfig config{.epochs = 2,
                           .steps_per_epoch = 3,
                           .validate_every = 1,
                           .optimiser = {.kind = Optimiser::Kind::sgd},
                           .lr = [](std::size_t) { return 1.0; },
                           .folder = here.path()};
  int steps = 0;
  int validations = 0;
  const TrainHooks hooks{.initial = {{"w", at::zeros({1})}},
                         .backward =
                             [&](const nn::NamedTensors& weights, const Step&) {
                               weights.at("w").sum().backward();
                               return 1.0 * ++steps;
                             },
                         .validate =
                             [&](const nn::NamedTensors& weights) {
                               if (++validations == 1) throw Interrupted();
                               return weights.at("w").item<double>();
                             }};
  EXPECT_THROW(run_training(config, hooks, *mpi_sum({}), {}), Interrupted);
  run_training(config, hooks, *mpi_sum({}), {});
  EXPECT_EQ(steps, 6);
  EXPECT_EQ(to_text(Json(read_trained(here.path())->history)["validation"]),
            R"([{"epoch":1,"score":-3.0},{"epoch":2,"score":-6.0}])");
}

TEST(Ranks, AStepThatOverflowsIsSkippedAndTheScaleHalved) {
  const auto backward = [](const nn::NamedTensors& weights, const Step& step) {
    (weights.at("w").to(at::kHalf).to(at::kFloat) * step.loss_scale).sum().backward();
    return 1.0;
  };
  const Scratch here;
  const TrainConfig config{.epochs = 3,
                           .optimiser = {.kind = Optimiser::Kind::sgd},
                           .lr = [](std::size_t) { return 0.25; },
                           .scales_loss = true,
                           .folder = here.path()};
  run_training(config, {.initial = {{"w", at::ones({1})}}, .backward = backward}, *mpi_sum({}), {});
  const TrainedWeights trained = *read_trained(here.path());
  EXPECT_EQ(trained.history.skipped_steps, 1);  // 65536 is past the largest fp16.
  EXPECT_EQ(trained.history.loss_scale, 32768);
  EXPECT_EQ(trained.values.tensors.at("w").item<double>(), 0.5);
}

TEST_F(Gpu, FinetuningGivesPyTorchsLossesAndWeights) {
  const Cluster gpu{.placement = {.gpus = {0}}};
  configure_torch(gpu.placement);
  for (const auto& [name, keys] : recipes) {
    FourSteps steps(name, gpu);
    steps.expect_pytorchs(steps.run(), 0.05);
    steps.use(at::kBFloat16);
    EXPECT_NEAR(steps.run().history.losses[3], steps.expected_loss(3), 0.01);
  }
}

// The CPU launches no graph, and both devices draw on the CPU. A graph that kept its first draws would
// differ.
TEST_F(Gpu, ACapturedPassDropsOtherPathsInEachStep) {
  const Cluster gpu{.placement = {.gpus = {0}}};
  configure_torch(gpu.placement);
  for (const char* name : {"charades", "videomae"}) {
    const std::string keys = "dropout = 0.5\ndrop_path = 0.5\nmicro_batch = 4\nprecise_norm_batches = 0";
    const TrainedWeights expected = FourSteps(name, {}, keys).run();
    const TrainedWeights other_draws = FourSteps(name, {}, keys).with_seed(1).run();
    const TrainedWeights found = FourSteps(name, gpu, keys).run();
    const auto distance = [&](const TrainedWeights& trained) {
      double squares = 0;
      for (const auto& [key, weight] : expected.values.tensors)
        squares += (trained.values.tensors.at(key) - weight).square().sum().item<double>();
      return std::sqrt(squares);
    };
    EXPECT_LT(distance(found), distance(other_draws) / 10) << name;
  }
}

TEST_F(Gpu, WorkGoesOnAfterAPassThatCannotBeCaptured) {
  const at::Tensor weight = at::ones({4}, at::kCUDA).requires_grad_();
  weight.mutable_grad() = at::zeros_like(weight);
  int calls = 0;
  const auto pass = [&](at::TensorList inputs, const nn::Drawer&) {
    const at::Tensor loss = (weight * inputs[0]).sum();
    // A real GPU refuses to wait during a capture. The simulator would count that as a finding.
    TORCH_CHECK(gpus_are_simulated() ? ++calls != 2 : loss.item<double>() > 0, "refused");
    loss.backward();
    return loss.detach();
  };
  const at::Tensor input = at::full({4}, 3, weight.options());
  EXPECT_THROW(CapturedPass::of(pass, input, nn::generator_for(0, ""), weight.grad()),
               CapturedPass::Unusable);
  EXPECT_EQ(pass(input, {}).item<double>(), 12);
  EXPECT_TRUE(weight.grad().equal(input));
}

TEST_F(Gpu, NcclBucketsGivePyTorchsLossesAndWeights) {
  const Cluster cluster = on_all_ranks();
  configure_torch(cluster.placement);
  for (const char* name : {"charades", "videomae"}) {
    FourSteps steps(name, cluster);
    std::unique_ptr<TensorSum> sum = best_sum(world(), cluster.placement);
    ASSERT_EQ(sum->name(), "NCCL");
    steps.use(std::move(sum));
    steps.expect_pytorchs(steps.run(), 0.05);
  }
}

}  // namespace
}  // namespace reelmark::test
