#pragma once

#include "tasks/questions/attacks.hpp"

namespace reelmark::tasks {

struct HardSet {
  std::vector<const Contender*> items;
  std::vector<const Contender*> census;
  std::string judge;  // The model's name.
  Json summary;
};

// Collective. Writes the set in BenchCheck's published form, unless the folder has this very set.
void write_hard_set(const HardSet& set, const std::filesystem::path& folder, const Graph& graph,
                    const Cluster& cluster);

}  // namespace reelmark::tasks
