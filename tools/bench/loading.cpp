// Loads a checkpoint as a run does, for tools/benchmark to take the peak memory.
// Usage: loading FILE bare|frozen|tunable
#include <ATen/ATen.h>

#include "models/model.hpp"
#include "models/tunable.hpp"

namespace reelmark::bench {

using namespace tasks;
namespace {

void run(const Names& arguments) {
  if (arguments.at(1) == "bare") return;
  const Model model(nn::open_checkpoint(arguments.at(0)), Setting{}, 0);
  if (arguments.at(1) == "frozen") {
    model.load(at::kFloat);
  } else {
    model.tunable().initial_values();
  }
}

}  // namespace
}  // namespace reelmark::bench

int main(int count, char** arguments) try {
  reelmark::bench::run({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
