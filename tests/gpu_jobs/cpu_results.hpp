#pragma once

#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {

// Rounding can move a chaotic metric far, as it comes of a search or of very few videos. They are compared
// only in fp32 on the simulator, and elsewhere the losses alone are.
enum class Metrics : std::uint8_t { stable, chaotic };

// Runs job.toml on the CPU, and expects the same rows from GPUs: in fp32 on one rank with two GPUs and on two
// ranks, and in the default precision. Returns the CPU's rows.
Json expect_cpu_results(const Scratch& here, Metrics metrics = Metrics::stable);

}  // namespace reelmark::test
