#pragma once

#include <filesystem>
#include <mutex>
#include <unordered_map>

#include "core/threads.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/store/shard.hpp"

namespace reelmark::store {

// The cache folder for one cache key, `recipe`, which describes how the folder's contents are computed.
std::filesystem::path recipe_folder(const std::filesystem::path& cache, const Json& recipe,
                                    std::string_view kind = "features");

std::size_t stored_size(const VideoArrays& video);

// Buffers features, and writes an immutable shard whenever the buffer is large or old enough.
class ShardWriter {
 public:
  ShardWriter(std::filesystem::path folder, double max_seconds)
      : folder_(std::move(folder)), max_seconds_(max_seconds) {}

  void add(VideoArrays video);
  void flush_if_due();
  void flush();

  std::size_t videos_written() const { return videos_written_; }
  // How long the oldest buffered video has waited, or 0.
  double age() const { return pending_.empty() ? 0 : age_.seconds(); }
  // Empties the buffer without writing it.
  std::vector<VideoArrays> take();

 private:
  std::filesystem::path folder_;
  double max_seconds_;
  std::vector<VideoArrays> pending_;
  std::size_t pending_bytes_ = 0;
  std::size_t videos_written_ = 0;
  Stopwatch age_;
};

// The rows that are wanted from one shard, and their positions among all the videos that are wanted.
struct ShardRequest {
  std::filesystem::path shard;
  std::vector<ShardRow> rows;
  std::vector<std::size_t> positions;
};

using VisitValues = std::function<void(std::size_t position, const Matrix&)>;

// Reads shard by shard. A shard that fails its checks is removed, so that its videos are computed again, and
// CacheLoss is thrown at the end.
void read_shards(std::span<const ShardRequest> requests, const std::string& array, const VisitValues& visit);

// Finds each video's values of one array among a folder's shards. It opens only shards that no .index file
// covers. If a video is stored twice, the older shard is used.
class FeatureIndex {
 public:
  // Only one rank should update: it checks the shards' sizes, removes damaged ones and writes an .index file.
  enum class Mode : std::uint8_t { read, update };

  FeatureIndex(std::filesystem::path folder, std::string array, Mode mode);

  bool contains(const Digest& video) const { return places_.contains(video); }
  std::uint64_t damaged_frames(const Digest& video) const;

  // Where the videos are. Throws CacheLoss if one is missing.
  std::vector<ShardRequest> locate(std::span<const Digest> videos) const;
  // Calls visit(i, values) for videos[i], as read_shards() does.
  void read(std::span<const Digest> videos, const VisitValues& visit) const;

  Matrix read(const Digest& video) const;
  HalfMatrix read_halves(const Digest& video) const;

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
  mutable std::mutex mutex_;
  mutable std::map<std::uint32_t, HalfArray> half_arrays_;  // By shard, from their first use on.
};

}  // namespace reelmark::store
