#pragma once

#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {

// Runs job.toml on the CPU, and expects the same rows from GPUs: in fp32 on one rank with two GPUs and on two
// ranks, and in the default precision. Returns the CPU's rows.
Json expect_cpu_results(const Scratch& here);

}  // namespace reelmark::test
