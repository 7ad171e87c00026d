#pragma once

#include "engine/stage.hpp"
#include "video/reader.hpp"

namespace reelmark {

// What decoding a whole video finds.
struct VideoLength : FrameTimes {
  std::uint64_t damaged_frames = 0;
};

struct Survey {
  std::vector<VideoLength> lengths;  // No frames for a video that has failed.
  StageReport report;
};

// Collective. Decodes those of the videos that the cache has not seen; keys[i] is the identity of source(i).
Survey survey_videos(const std::function<VideoSource(std::size_t)>& source, std::span<const Digest> keys,
                     const std::filesystem::path& cache, double shard_seconds, const Cluster& cluster);

}  // namespace reelmark
