// Each of the simulator's checks meets a planted fault, and then the same code done right.
#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <thread>

#include "core/read_ahead.hpp"
#include "core/threads.hpp"
#include "dist/gpus.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/gpu_fault.hpp"
#include "simulator/on_simulator.hpp"

namespace reelmark::test {
namespace {

TEST_F(Simulator, MixedDevicesAreRefused) {
  EXPECT_TRUE(refuses([&] { on_gpu.add(on_cpu); }, "mixes the GPU with a CPU tensor"));
  EXPECT_TRUE(refuses([&] { on_gpu.index_select(0, at::arange(2)); }, "mixes the GPU"));
  EXPECT_TRUE(refuses([&] { on_gpu.add(on_cpu.to(other_gpu)); }, "two GPUs"));
  EXPECT_TRUE(refuses([&] { on_gpu.clone().normal_(0, 1, at::detail::createCPUGenerator(1)); }, "generator"));
  EXPECT_TRUE(
      on_gpu.add(on_cpu.sum()).to(other_gpu).index({at::arange(8)}).cpu().equal(on_cpu + on_cpu.sum()));
}

TEST_F(Simulator, ALayerNormOfMixedTypesIsRefused) {
  EXPECT_TRUE(
      refuses([&] { at::layer_norm(on_gpu.to(at::kHalf), {8}, on_gpu[0], on_gpu[1]); }, "mixes types"));
}

TEST_F(Simulator, TheHostCannotReadGpuMemory) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const volatile float* data = on_gpu.data_ptr<float>();
  EXPECT_DEATH(static_cast<void>(*data + 0), "");
}

TEST_F(Simulator, UnwrittenMemoryIsNan) { EXPECT_TRUE(at::empty({4}, gpu).cpu().isnan().all().item<bool>()); }

TEST_F(Simulator, RacesAreFoundUnlessAnEventOrdersThem) {
  const std::vector<std::pair<std::function<void()>, std::function<void()>>> conflicts = {
      {[&] { on_gpu.mul_(2); }, [&] { on_gpu.sum().cpu(); }},
      {[&] { on_gpu.sum(); }, [&] { on_gpu.mul_(2).cpu(); }}};
  for (const auto& [first, second] : conflicts) {
    for (const bool ordered : {false, true}) {
      first();
      const c10::Stream side = side_stream();
      c10::Event event(c10::kCUDA);
      event.record(main_stream());
      if (ordered) event.block(side);
      std::jthread([&] {
        const c10::StreamGuard on_side(side);
        second();
      }).join();
      EXPECT_EQ(found("race"), !ordered);
      main_stream().synchronize();
    }
  }
}

TEST_F(Simulator, StreamsMayWriteDifferentRows) {
  on_gpu[0].mul_(2);
  const c10::StreamGuard on_side(side_stream());
  on_gpu[1].mul_(2).cpu();
  EXPECT_FALSE(found("race"));
}

TEST_F(Simulator, FreeingWhatAnotherStreamUsesNeedsRecordStream) {
  for (const bool recorded : {false, true}) {
    {
      const at::Tensor values = on_cpu.to(gpu);
      const c10::Stream side = side_stream();
      const c10::StreamGuard on_side(side);
      values.sum();
      if (recorded) values.record_stream(side);
    }
    EXPECT_EQ(found("memory was freed"), !recorded);
  }
}

TEST_F(Simulator, APinnedBufferIsBusyUntilItsUploadIsOver) {
  for (const bool waits : {false, true}) {
    const at::Tensor staging = at::empty({8}, at::dtype(at::kFloat).pinned_memory(true)).fill_(NAN);
    const at::Tensor uploaded = staging.to(gpu, at::kFloat, /*non_blocking=*/true);
    if (waits) main_stream().synchronize();
    staging.fill_(1);
    uploaded.cpu();
    EXPECT_EQ(found("pinned buffer"), !waits);
  }
}

TEST_F(Simulator, ANonBlockingDownloadArrivesAtTheNextSync) {
  const at::Tensor target = at::empty({8, 8}, at::dtype(at::kFloat).pinned_memory(true));
  target.copy_(on_gpu, /*non_blocking=*/true);
  EXPECT_TRUE(target.isnan().all().item<bool>());
  main_stream().synchronize();
  EXPECT_TRUE(target.equal(on_cpu));
}

TEST_F(Simulator, MemoryRunsOutAtTheCapAndComesBack) {
  simulator::settings().memory_bytes = 1'000'000;
  const std::size_t before = free_gpu_memory(0);
  {
    const at::Tensor half = at::zeros({500'000}, at::device(gpu).dtype(at::kByte));
    EXPECT_EQ(free_gpu_memory(0), before - 500'000);
    EXPECT_THROW(half.clone(), c10::OutOfMemoryError);
    EXPECT_NO_THROW(half.to(other_gpu));
  }
  EXPECT_EQ(free_gpu_memory(0), before);
  EXPECT_EQ(simulator::counters().peak_bytes, 1'000'000 - before + 500'000);
}

TEST_F(Simulator, CountersCountWhatARealGpuWouldDo) {
  const at::Tensor uploaded = on_cpu.to(other_gpu);
  uploaded.t().add(1).sum().item<float>();
  const simulator::Counters counted = simulator::counters();
  EXPECT_EQ(counted.operators,
            (std::map<std::string, std::size_t>{
                {"aten::copy_", 1}, {"aten::add", 1}, {"aten::sum", 1}, {"aten::_local_scalar_dense", 1}}));
  EXPECT_EQ(counted.syncs, 2);
  EXPECT_EQ(counted.pageable_uploads, 1);
  EXPECT_EQ(counted.upload_bytes, on_cpu.nbytes());
  EXPECT_EQ(counted.contexts, std::set{1});
}

TEST_F(Simulator, AThreadOpensAContextOnGpu0UnlessItIsSetUp) {
  const auto record_an_event = [&] {
    c10::Event(c10::kCUDA).record(c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(other_gpu));
    return 0;
  };
  use_gpus({1});
  parallel_for(4, 4, [&](std::size_t) { record_an_event(); });
  run_async(record_an_event).get();
  ReadAhead<int>([&](std::size_t) { return record_an_event(); }, 0, 1, 1, 1).next();
  EXPECT_EQ(simulator::counters().contexts, std::set{1});
  std::jthread(record_an_event).join();
  EXPECT_EQ(simulator::counters().contexts, (std::set{0, 1}));
}

TEST_F(Simulator, AStickyErrorFailsEveryLaterCall) {
  simulator::settings().fault = simulator::Fault::cuda;
  simulator::settings().fault_on = "aten::mm";
  simulator::settings().fault_after = 1;
  on_gpu.add(1).mm(on_gpu).add(1);
  EXPECT_THROW(on_gpu.mm(on_gpu), c10::AcceleratorError);
  EXPECT_THROW(on_gpu.add(1), c10::AcceleratorError);
  EXPECT_THROW(main_stream().synchronize(), c10::AcceleratorError);
}

TEST_F(Simulator, AnyErrorOnABrokenGpuBecomesAGpuFault) {
  use_gpus({0});
  const auto blame_the_model = [&] {
    Group().together([&] {
      try {
        on_gpu.add(1);
      } catch (const c10::Error&) {
        throw InputError("the model cannot run");
      }
      throw InputError("the model is bad");
    });
  };
  EXPECT_EQ(message_of<InputError>(blame_the_model), "the model is bad");
  simulator::settings().fault = simulator::Fault::cuda;
  EXPECT_TRUE(mentions(message_of<GpuFault>(blame_the_model), {"has failed: CUDA error: an illegal memory"}));
}

TEST_F(Simulator, AFindingFailsTheProgram) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const auto swallow_a_refusal = [&] {
    message_of<c10::Error>([&] { on_gpu.add(on_cpu); });
    std::exit(0);
  };
  EXPECT_EXIT(swallow_a_refusal(), ::testing::ExitedWithCode(simulator::finding_exit_code), "with 1 finding");
}

}  // namespace
}  // namespace reelmark::test
