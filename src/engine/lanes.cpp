#include "engine/lanes.hpp"

#include <algorithm>

#include "engine/memory.hpp"

namespace reelmark {
namespace {

std::size_t batch_size(const Extractor& extractor, bool on_gpu) {
  if (extractor.network->batch_size > 0) return extractor.network->batch_size;
  return std::clamp<std::size_t>(batch_pixel_bytes(on_gpu) / extractor.view.input_bytes(), 1, 256);
}

std::vector<Lane> grouped_by_view(std::span<const Extractor> extractors,
                                  const std::vector<std::size_t>& wanted, bool on_gpu) {
  std::vector<Lane> lanes;
  for (const std::size_t index : wanted) {
    const Extractor& extractor = extractors[index];
    auto lane = std::ranges::find(lanes, extractor.view, &Lane::view);
    if (lane == lanes.end()) lane = lanes.insert(lane, {.view = extractor.view, .batch_size = SIZE_MAX});
    lane->extractors.push_back(index);
    lane->batch_size = std::min(lane->batch_size, batch_size(extractor, on_gpu));
  }
  return lanes;
}

}  // namespace

Lanes::Lanes(std::span<const Extractor> extractors, std::span<const VideoJob> jobs, bool on_gpu) {
  for (const VideoJob& job : jobs) {
    const auto [route, is_new] = routes_.try_emplace(job.extractors);
    if (!is_new) continue;
    for (const Lane& lane : grouped_by_view(extractors, job.extractors, on_gpu)) {
      const auto known = std::ranges::find(lanes_, lane.extractors, &Lane::extractors);
      route->second.push_back(known - lanes_.begin());
      if (known == lanes_.end()) lanes_.push_back(lane);
    }
  }
}

}  // namespace reelmark
