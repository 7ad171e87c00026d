#pragma once

#include <map>

#include "engine/sharing.hpp"
#include "store/shard.hpp"

namespace reelmark {

// Arrays that are worked out one video at a time and cached like features.
struct CachedStage {
  std::string name;
  Json recipe;
  std::filesystem::path folder;
  std::string array;  // A video that has this one is done.
  double shard_seconds = 60;
  std::size_t workers = 1;
};

// Throws VideoError for a bad video. Workers call it at the same time.
using VideoWork = std::function<VideoArrays(std::size_t video, std::size_t worker)>;

struct StageReport {
  std::size_t computed = 0;
  std::size_t reused = 0;
  std::map<std::size_t, std::string> failures;
};

// Collective. Stores video i under keys[i], unless it is there. `load` is called only if there is work.
StageReport run_stage(const CachedStage& stage, std::span<const Digest> keys, const Group& group,
                      const std::function<VideoWork()>& load);

}  // namespace reelmark
