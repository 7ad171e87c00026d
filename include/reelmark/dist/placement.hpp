#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"
#include "reelmark/dist/group.hpp"

namespace reelmark::dist {

// What one rank can see.
struct RankResources {
  std::string host;
  Names gpus;  // UUIDs, in the order of the rank's own device numbers.
  std::vector<int> cores;
  int host_cores = 0;
};

// What one rank uses.
struct Placement {
  std::vector<int> gpus;  // Device numbers; empty on the CPU.
  bool shares_gpu = false;
  int threads = 1;
  bool decodes_on_gpus = true;  // Beside the threads.
};

// Ranks of one host that see the same GPUs share them round-robin, and likewise divide the same cores.
std::vector<Placement> place_ranks(const std::vector<RankResources>& ranks);

struct Cluster {
  Group world;
  Placement placement;
  Json devices;  // Every rank's placement, for the results.
};

// Collective. `device` is auto, cpu or cuda. Prints the mapping.
Cluster bind_ranks(const Group& world, const std::string& device, std::optional<int> threads);

}  // namespace reelmark::dist
