#include "dist/gpu_access.hpp"

#include "helpers/files.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::test {
namespace {

TEST(GpuAccess, EachCauseHasItsRemedy) {
  EXPECT_TRUE(mentions(why_no_gpu({}), {"this build has no CUDA"}));
  EXPECT_TRUE(mentions(why_no_gpu({.runtime_version = 13010}), {"no NVIDIA driver"}));
  EXPECT_TRUE(mentions(why_no_gpu({.runtime_version = 13010, .driver_version = 12040}),
                       {"supports CUDA 12.4", "needs CUDA 13", "REELMARK_ENV=cuda12"}));
  EXPECT_TRUE(
      mentions(why_no_gpu({.runtime_version = 12090, .driver_version = 11080}), {"update the driver"}));
  // A driver of an older minor version is good enough, so CUDA's own error is reported.
  EXPECT_TRUE(mentions(why_no_gpu({.runtime_version = 12090, .driver_version = 12020, .error = "it is busy"}),
                       {"it is busy"}));
}

TEST(GpuAccess, OnlyStickyErrorsAreFaults) {
  const auto is_fault = [](const char* text) { return is_gpu_fault(std::runtime_error(text)); };
  EXPECT_TRUE(
      is_fault("In the TorchScript interpreter:\nRuntimeError: CUDA error: misaligned address\nMore"));
  EXPECT_TRUE(is_fault("CUDA driver error: unspecified launch failure"));
  EXPECT_TRUE(is_gpu_fault(GpuFault("NCCL has failed")));
  EXPECT_FALSE(is_fault("CUDA error: out of memory"));
  EXPECT_FALSE(is_fault("CUDA error: invalid configuration argument"));
  EXPECT_FALSE(is_fault("clip.mp4: unknown error"));
  EXPECT_EQ(sticky_cuda_error_in("a\nb: CUDA error: hardware stack error\nc"),
            "CUDA error: hardware stack error");
}

}  // namespace
}  // namespace reelmark::test
