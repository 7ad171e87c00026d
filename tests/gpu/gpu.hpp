#pragma once

#include <gtest/gtest.h>

#include "dist/gpus.hpp"
#include "dist/rank_gpus.hpp"
#include "helpers/gpus.hpp"
#include "helpers/ranks.hpp"

namespace reelmark::test {

// Tests within this process, on the real GPUs of a CUDA build or on simulated ones.
class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!visible_gpus().empty()) return;
    ASSERT_FALSE(environment("REELMARK_REQUIRE_GPU")) << "no GPU is visible to this build";
    GTEST_SKIP() << "needs a GPU";
  }

  static Cluster on_all_ranks() {
    const int gpus = static_cast<int>(visible_gpus().size());
    if (gpus < world().size()) {
      // NCCL refuses two ranks on one GPU, unless it takes them for different hosts.
      ::setenv("NCCL_HOSTID", ("rank" + std::to_string(world().rank())).c_str(), 1);
      ::setenv("NCCL_NET", "Socket", 1);
      ::setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    }
    use_gpus({world().rank() % gpus});
    return {.world = world(), .placement = {.gpus = {world().rank() % gpus}}};
  }
};

}  // namespace reelmark::test
