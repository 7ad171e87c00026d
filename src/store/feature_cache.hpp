#pragma once

#include <filesystem>
#include <unordered_map>

#include "core/threads.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/store/shard.hpp"

namespace reelmark::store {

// The cache folder for one cache key, `recipe`, which describes how the folder's contents are computed.
std::filesystem::path recipe_folder(const std::filesystem::path& cache, const Json& recipe,
                                    std::string_view kind = "features");

// Buffers features, and writes an immutable shard whenever the buffer is large or old enough.
class ShardWriter {
 public:
  ShardWriter(std::filesystem::path folder, double max_seconds)
      : folder_(std::move(folder)), max_seconds_(max_seconds) {}

  void add(VideoArrays video);
  void flush_if_due();
  void flush();

 private:
  std::filesystem::path folder_;
  double max_seconds_;
  std::vector<VideoArrays> pending_;
  std::size_t pending_bytes_ = 0;
  Stopwatch age_;
};

// Finds each video's values of one array among a folder's shards. It opens only shards that no .index file
// covers. If a video is stored twice, the older shard is used.
class FeatureIndex {
 public:
  // Only one rank should update: it checks the shards' sizes, removes damaged ones and writes an .index file.
  enum class Mode : std::uint8_t { read, update };

  FeatureIndex(std::filesystem::path folder, std::string array, Mode mode);

  bool contains(const Digest& video) const { return places_.contains(video); }
  std::uint64_t damaged_frames(const Digest& video) const;

  // Calls visit(i, values) for videos[i], shard by shard. A shard that fails its checks is removed,
  // so that the next run computes its videos again.
  void read(std::span<const Digest> videos,
            const std::function<void(std::size_t, const Matrix&)>& visit) const;

  Matrix read(const Digest& video) const;

 private:
  struct Place {
    std::uint32_t shard;
    std::uint32_t row;
    std::uint64_t damaged_frames;
  };

  const Place& place_of(const Digest& video) const;

  std::filesystem::path folder_;
  std::string array_;
  std::vector<std::filesystem::path> shards_;
  std::unordered_map<Digest, Place> places_;
};

}  // namespace reelmark::store
