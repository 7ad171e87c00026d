#include "app/commands/commands.hpp"

namespace reelmark::app {
namespace {

constexpr const char* extract_usage = R"(Usage: reelmark extract JOB.toml [options]

Computes the features that the cache lacks, and exports each dataset's as
OUT/features/<model>/<dataset>.h5, or <dataset>.<view>.h5 for a named view. It prints the paths.
A job with evaluations exports what they use. One without exports every model on every
dataset, in each of its [views], or in the model's own view if it has none.

Example:
  reelmark extract job.toml --model dino=hf:facebook/dinov2-small --set models.dino.steps=true
)";

}  // namespace

Command extract_command() {
  return {.name = "extract",
          .summary = "Export features as HDF5",
          .run = [](const Names& arguments, const Group& world) {
            return run_with_job(arguments, extract_usage, world, extract_job);
          }};
}

}  // namespace reelmark::app
