#pragma once

#include <ATen/ATen.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "dist/rank_gpus.hpp"
#include "helpers/files.hpp"
#include "simulator/simulator.hpp"

namespace reelmark::test {

// Two fresh simulated GPUs, and a matrix on the CPU and on the first. A finding that the test does not take
// fails it.
class Simulator : public ::testing::Test {
 protected:
  Simulator() { start_afresh(); }

  void TearDown() override {
    EXPECT_EQ(simulator::take_findings(), Names{});
    start_afresh();
    use_gpus({0});
    use_gpus({});
  }

  static void start_afresh() {
    simulator::reset();
    simulator::settings().gpus = 2;
  }

  // Takes the findings, and tells whether one has this text.
  static bool found(std::string_view text) {
    return std::ranges::any_of(simulator::take_findings(), [&](const std::string& finding) {
      return finding.find(text) != std::string::npos;
    });
  }

  static bool refuses(const std::function<void()>& work, const std::string& text) {
    const bool throws = mentions(message_of<c10::Error>(work), {text});
    return found(text) && throws;
  }

  c10::Stream main_stream() const { return c10::impl::VirtualGuardImpl(c10::kCUDA).getDefaultStream(gpu); }
  c10::Stream side_stream() const {
    return c10::impl::VirtualGuardImpl(c10::kCUDA).getStreamFromGlobalPool(gpu);
  }

  const c10::Device gpu{c10::kCUDA, 0};
  const c10::Device other_gpu{c10::kCUDA, 1};
  const at::Tensor on_cpu = at::randn({8, 8});
  const at::Tensor on_gpu = on_cpu.to(gpu);
};

}  // namespace reelmark::test
