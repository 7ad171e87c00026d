#pragma once

#include <map>

#include "engine/batch_queue.hpp"
#include "engine/extraction.hpp"

namespace reelmark {

// The lanes that some jobs need, and which of them each job goes through.
class Lanes {
 public:
  Lanes(std::span<const Extractor> extractors, std::span<const VideoJob> jobs, bool on_gpu);

  const std::vector<Lane>& all() const { return lanes_; }
  const std::vector<std::size_t>& of(const VideoJob& job) const { return routes_.at(job.extractors); }

 private:
  std::vector<Lane> lanes_;
  std::map<std::vector<std::size_t>, std::vector<std::size_t>> routes_;
};

}  // namespace reelmark
