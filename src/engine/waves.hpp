#pragma once

#include <set>

#include "engine/extraction.hpp"

namespace reelmark {

// Networks that are in memory together. Each wave of a sweep decodes the videos again.
using Wave = std::set<const Network*>;

// Collective. Splits the networks that the jobs need into waves that fit on every rank's GPUs.
// On CPUs there is one wave.
std::vector<Wave> plan_waves(std::span<const Extractor> extractors, std::span<const VideoJob> jobs,
                             const Cluster& cluster);

}  // namespace reelmark
