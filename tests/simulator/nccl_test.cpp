// The real src/dist/nccl_sum.cpp, on the fake NCCL. Every rank runs every test, on a GPU of its own.
#include <ATen/ATen.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "dist/devices.hpp"
#include "dist/gpus.hpp"
#include "helpers/files.hpp"
#include "helpers/ranks.hpp"
#include "reelmark/core/gpu_fault.hpp"
#include "simulator/simulator.hpp"

namespace reelmark::test {
namespace {

class FakeNccl : public ::testing::Test {
 protected:
  FakeNccl() { simulator::reset(); }
  void TearDown() override { EXPECT_EQ(simulator::take_findings(), Names{}); }

  static void plant(simulator::Fault fault, std::optional<int> rank, std::size_t after = 0) {
    simulator::settings().fault = fault;
    simulator::settings().fault_rank = rank;
    simulator::settings().fault_after = after;
  }

  // The values are too many for MPI to send at once, and begin within their storage.
  void expect_sums(const TensorSum& sum, const Group& ranks, at::ScalarType type = at::kFloat) const {
    const at::Tensor counting = at::arange(100'000, type);
    const at::Tensor values = (counting + ranks.rank()).to(gpu);
    sum(values.slice(0, 1));
    const at::Tensor expected = counting * ranks.size() + ranks.size() * (ranks.size() - 1) / 2;
    expected[0].fill_(ranks.rank());
    EXPECT_TRUE(values.cpu().equal(expected));
  }

  const Group group = world().split(0);  // A new one, which has no communicator yet.
  const Placement placement{.gpus = {world().rank()}};
  const c10::Device gpu = devices_of(placement)[0];
};

TEST_F(FakeNccl, AGroupMakesOneCommunicatorForAllItsSums) {
  for (const at::ScalarType type : {at::kFloat, at::kDouble}) {
    const std::unique_ptr<TensorSum> sum = best_sum(group, placement);
    EXPECT_EQ(sum->name(), "NCCL");
    expect_sums(*sum, group, type);
  }
  EXPECT_EQ(simulator::counters().communicators, 1);
  EXPECT_EQ(simulator::counters().contexts, std::set{world().rank()});
}

TEST_F(FakeNccl, PartsOfAGroupSumApart) {
  const Group part = group.split(group.rank() == 0 ? 0 : 1);
  const std::unique_ptr<TensorSum> sum = best_sum(part, placement);
  EXPECT_EQ(sum->name(), part.size() > 1 ? "NCCL" : "MPI");
  expect_sums(*sum, part);
}

TEST_F(FakeNccl, RanksThatShareAGpuUseMpi) {
  EXPECT_EQ(best_sum(group, {.gpus = {0}, .shares_gpu = group.rank() == 1})->name(), "MPI");
  EXPECT_EQ(simulator::counters().communicators, 0);
}

TEST_F(FakeNccl, AllRanksFallBackToMpiWhenAnyCannotStart) {
  for (const simulator::Fault fault : {simulator::Fault::nccl_start, simulator::Fault::nccl_connect}) {
    for (const std::optional<int> rank : {std::optional<int>(), std::optional(0), std::optional(1)}) {
      simulator::reset();
      plant(fault, rank);
      const Group fresh = group.split(0);
      for (int training = 0; training < 2; ++training) {
        const std::unique_ptr<TensorSum> sum = best_sum(fresh, placement);
        EXPECT_EQ(sum->name(), "MPI");
        expect_sums(*sum, fresh);
      }
      EXPECT_EQ(simulator::counters().communicators, 1);
    }
  }
}

TEST_F(FakeNccl, AHangAtTheStartEndsAtTheDeadline) {
  plant(simulator::Fault::nccl_hang, 1);
  EXPECT_TRUE(mentions(message_of<std::runtime_error>([&] { nccl_sum(group, gpu.index(), 0.5); }),
                       {"no answer within 0.5 s"}));
}

TEST_F(FakeNccl, AnAsynchronousErrorOrAHangIsAFaultThatFreesTheStream) {
  for (const simulator::Fault fault : {simulator::Fault::nccl_error, simulator::Fault::nccl_hang}) {
    plant(fault, 1, 1);  // After the trial sum.
    const std::unique_ptr<TensorSum> sum = nccl_sum(group, gpu.index(), 2);
    const at::Tensor values = at::ones({4}, gpu);
    const bool hears = fault == simulator::Fault::nccl_error && group.rank() == 1;
    EXPECT_TRUE(mentions(message_of<GpuFault>([&] { (*sum)(values); }),
                         {hears ? "unhandled system error" : "no answer within 2 s"}));
    EXPECT_TRUE(c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(gpu).query());
    EXPECT_TRUE(mentions(message_of<GpuFault>([&] { (*sum)(values); }), {"an earlier sum has failed"}));
  }
}

TEST_F(FakeNccl, MemoryOfTheCpuOrOfAnotherGpuIsRefused) {
  const std::unique_ptr<TensorSum> sum = best_sum(group, placement);
  const c10::Device other(c10::kCUDA, static_cast<c10::DeviceIndex>((group.rank() + 1) % group.size()));
  for (const c10::Device device : {c10::Device(c10::kCPU), other}) {
    EXPECT_THROW((*sum)(at::ones({4}, device)), c10::Error);
    EXPECT_EQ(simulator::take_findings(), Names{"ncclAllReduce is given memory that is not on its GPU"});
  }
}

}  // namespace
}  // namespace reelmark::test
