#include "engine/waves.hpp"

#include <algorithm>

#include "dist/gpus.hpp"
#include "models/model.hpp"

namespace reelmark {
namespace {

// Half of the least memory that any rank has free on a GPU. The other half is for activations.
std::size_t weight_budget(const Cluster& cluster) {
  if (cluster.placement.gpus.empty()) return SIZE_MAX;
  const Names ids = visible_gpus();
  Json own = Json::object();
  for (const int gpu : cluster.placement.gpus) own[ids.at(gpu)] = free_gpu_memory(gpu);
  std::map<std::string, std::vector<std::size_t>> readings;  // By GPU, one for each rank that uses it.
  for (const std::string& text : cluster.world.all_gather_bytes(to_text(own))) {
    const Json theirs = Json::parse(text);
    for (const auto& [id, bytes] : theirs.items()) readings[id].push_back(bytes);
  }
  std::size_t least = SIZE_MAX;
  for (const auto& [id, bytes] : readings) least = std::min(least, std::ranges::min(bytes) / bytes.size());
  return least / 2;
}

}  // namespace

std::vector<Wave> plan_waves(std::span<const Extractor> extractors, std::span<const VideoJob> jobs,
                             const Cluster& cluster) {
  std::set<std::size_t> needed;
  for (const VideoJob& job : jobs) needed.insert(job.extractors.begin(), job.extractors.end());
  const std::size_t budget = weight_budget(cluster);
  std::vector<Wave> waves;
  Wave planned;
  std::size_t used = 0;
  for (const std::size_t index : needed) {
    const Network& network = *extractors[index].network;
    if (!planned.insert(&network).second) continue;
    const std::size_t bytes = network.model->loaded_bytes(scalar_type(network.precision));
    if (waves.empty() || used + bytes > budget) {
      waves.emplace_back();
      used = 0;
    }
    waves.back().insert(&network);
    used += bytes;
  }
  return waves;
}

}  // namespace reelmark
