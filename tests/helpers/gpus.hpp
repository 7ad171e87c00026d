#pragma once

namespace reelmark::test {

// Whether this build's GPU tests run on the simulator. Otherwise they need a real GPU.
bool gpus_are_simulated();

}  // namespace reelmark::test
