#pragma once

#include <gtest/gtest.h>

#include "reelmark/cluster/gpus.hpp"

namespace reelmark::test {

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!visible_gpus().empty()) return;
    ASSERT_FALSE(environment("REELMARK_REQUIRE_GPU")) << "no GPU is visible to this build";
    GTEST_SKIP() << "needs a GPU";
  }
};

}  // namespace reelmark::test
