#include "gpu_jobs/cpu_results.hpp"

namespace reelmark::test {
namespace {

struct Tolerance {
  std::optional<double> metric;
  double loss = 0;  // Relative.
};

// The simulator has the CPU's kernels, whereas a real GPU's rounding may change the answer for a video.
Tolerance tolerance_for(bool is_fp32, Metrics metrics) {
  if (is_fp32 && gpus_are_simulated()) return {.metric = 0.005, .loss = 1e-3};
  if (metrics == Metrics::chaotic) return {.loss = 0.15};
  return is_fp32 ? Tolerance{.metric = 0.07, .loss = 0.01} : Tolerance{.metric = 0.15, .loss = 0.05};
}

void expect_close_rows(const Json& rows, const Json& expected, Tolerance tolerance) {
  ASSERT_EQ(rows.size(), expected.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    SCOPED_TRACE(fmt::format("row {}: {} of {}", i, to_plain_text(rows[i]["evaluation"]),
                             to_plain_text(rows[i]["model"])));
    EXPECT_EQ(rows[i]["status"], "ok");
    EXPECT_EQ(rows[i]["counts"], expected[i]["counts"]);
    EXPECT_FALSE(expected[i]["metrics"].empty());
    for (const auto& [name, metric] : expected[i]["metrics"].items()) {
      if (!tolerance.metric) break;
      const double value = metric["value"];
      EXPECT_NEAR(rows[i]["metrics"].at(name)["value"].get<double>(), value,
                  *tolerance.metric * std::max(1.0, value))
          << name;
    }
    const Json losses = expected[i].value("/training/losses"_json_pointer, Json::array());
    for (std::size_t epoch = 0; epoch < losses.size(); ++epoch) {
      const double loss = losses[epoch];
      EXPECT_NEAR(rows[i].at("training")["losses"].at(epoch).get<double>(), loss, tolerance.loss * loss);
    }
  }
}

void expect_close_run(const Scratch& here, const GpuRun& run, const Json& expected, Tolerance tolerance) {
  SCOPED_TRACE(run.name);
  const Json results = results_on_gpus(here, run);
  expect_close_rows(results["results"], expected, tolerance);
  for (const Json& rank : results["provenance"]["devices"]) EXPECT_TRUE(mentions(rank["device"], {"cuda:"}));
  for (int rank = 0; gpus_are_simulated() && rank < run.ranks; ++rank) {
    const Json report = simulator_report(here, run.name, rank);
    EXPECT_TRUE(rank > 0 || !report["operators"].empty());
    if (run.ranks > 1) {
      EXPECT_EQ(report["contexts"], Json::array({rank})) << "a thread of rank " << rank << " strayed";
    }
    EXPECT_LE(report["communicators"], run.ranks > 1 ? 1 : 0);
  }
}

// With half of the memory that the job took, each row either still runs or names what to change.
void expect_smaller_batches_or_advice(const Scratch& here, const std::string& flags) {
  const double megabytes = simulator_report(here, "one_rank")["peak_bytes"].get<double>() / 2e6;
  const Finished finished =
      run_on_gpus(here, {.name = "cramped",
                         .flags = flags,
                         .variables = fmt::format("REELMARK_SIMULATED_MEMORY_MB={}", megabytes)});
  const std::size_t advised = occurrences(finished.log, "the GPU ran out of memory; ");
  EXPECT_EQ(occurrences(finished.log, " error: "), advised) << finished.log;
  EXPECT_EQ(finished.code, advised > 0 ? 1 : 0) << finished.log;
}

}  // namespace

Json expect_cpu_results(const Scratch& here, Metrics metrics) {
  Json expected = results_on_gpus(here, {.name = "cpu", .device = "cpu"})["results"];
  const std::string fp32 = in_fp32(expected);
  expect_close_run(here, {.name = "one_rank", .flags = fp32, .gpus = 2}, expected,
                   tolerance_for(true, metrics));
  expect_close_run(here, {.name = "two_ranks", .flags = fp32, .ranks = 2, .threads = 2}, expected,
                   tolerance_for(true, metrics));
  if (!fp32.empty())
    expect_close_run(here, {.name = "default_precision"}, expected, tolerance_for(false, metrics));
  if (gpus_are_simulated()) expect_smaller_batches_or_advice(here, fp32);
  return expected;
}

}  // namespace reelmark::test
