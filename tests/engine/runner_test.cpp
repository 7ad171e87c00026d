#include "engine/runner.hpp"

#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

// A module that doubles its inputs, notes its batches, and has memory for `room` inputs.
struct Doubler {
  explicit Doubler(std::size_t batch_size, std::int64_t room = 100) {
    const Forward forward = [this, room](const Batch& batch) {
      TORCH_CHECK_WITH(OutOfMemoryError, batch.values.size(0) <= room, "CUDA out of memory");
      batches.push_back(batch.values.size(0));
      return std::vector{2 * batch.values};
    };
    module = std::make_shared<Module>(Module{.name = "doubler",
                                             .load = [forward](c10::Device) { return Forward(forward); },
                                             .batch_size = batch_size,
                                             .memory_advice = "double less"});
  }

  std::vector<std::int64_t> batches;
  std::shared_ptr<const Module> module;
};

at::Tensor numbers(int first, int count) {
  return at::arange(first, first + count, at::kFloat).view({-1, 1});
}

// Submits videos of three inputs each, and returns all their outputs in order.
at::Tensor doubled(const Doubler& doubler, int videos) {
  std::vector<at::Tensor> results(videos);
  Runner runner({doubler.module}, {});
  for (int video = 0; video < videos; ++video)
    runner.submit({doubler.module.get()}, Inputs(numbers(3 * video, 3)),
                  [&, video](const std::vector<Outputs>& outputs) { results[video] = outputs[0].stacked(); });
  runner.finish();
  return at::cat(results);
}

TEST(Runner, BatchesSpanVideosAndEachGetsItsOwnOutputs) {
  const Doubler doubler(4);
  EXPECT_TRUE(doubled(doubler, 5).equal(2 * numbers(0, 15)));
  EXPECT_EQ(doubler.batches, (std::vector<std::int64_t>{4, 4, 4, 3}));
}

TEST(Runner, OnACpuAVideoHasBatchesOfItsOwnByDefault) {
  const Doubler doubler(0);
  EXPECT_TRUE(doubled(doubler, 3).equal(2 * numbers(0, 9)));
  EXPECT_EQ(doubler.batches, (std::vector<std::int64_t>{3, 3, 3}));
}

TEST(Runner, HalvesABatchThatDoesNotFitAndAdvisesIfNoneDoes) {
  const Doubler cramped(8, 2);
  EXPECT_TRUE(doubled(cramped, 4).equal(2 * numbers(0, 12)));
  EXPECT_EQ(cramped.batches, std::vector<std::int64_t>(6, 2));
  EXPECT_TRUE(mentions(message_of<std::runtime_error>([] { doubled(Doubler(8, 0), 1); }),
                       {"ran out of memory; double less"}));
}

TEST(Runner, ACallThatIsAwaitedNeedsNoFullBatchAndComputesCopiesOnce) {
  const Doubler doubler(64);
  Runner runner({doubler.module}, {});
  Inputs inputs(numbers(1, 3));
  inputs.originals = {0, 1, 0};
  EXPECT_TRUE(runner.run(*doubler.module, inputs).stacked().flatten().equal(at::tensor({2.0F, 4.0F, 2.0F})));
  EXPECT_EQ(doubler.batches, std::vector<std::int64_t>{2});
}

TEST(Runner, OnACpuAWaveHasAtMostAGibibyteOfWeights) {
  Modules modules;
  for (const std::size_t mebibytes : {400, 400, 400, 2000, 1})
    modules.push_back(std::make_shared<Module>(Module{.weight_bytes = mebibytes << 20}));
  EXPECT_EQ(plan_waves(modules, {}),
            (std::vector<Modules>{{modules[0], modules[1]}, {modules[2]}, {modules[3]}, {modules[4]}}));
}

}  // namespace
}  // namespace reelmark::test
