#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "reelmark/core/hash.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"
#include "reelmark/core/text.hpp"

// Threads may call these functions at the same time, but `visit` may not call them.
namespace reelmark::store {

// One model's outputs for one video. Each array has a name, a fixed width and any number of rows.
struct VideoArrays {
  Digest video;
  std::uint64_t damaged_frames = 0;
  std::map<std::string, Matrix> arrays;
};

// A shard's table of contents.
struct ShardContents {
  Names arrays;
  std::vector<Digest> videos;
  std::vector<std::uint64_t> damaged_frames;
  bool damage_is_certain = false;  // Reelmark 0.1 also counted running out of memory as damage.
};

// All of `videos` must have the same arrays.
void write_shard(const std::filesystem::path& file, std::span<const VideoArrays> videos);

// A shard's content has changed since it was written.
class DamagedShard : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

ShardContents read_shard_contents(const std::filesystem::path& file);

struct ShardRow {
  std::size_t row = 0;
  Digest video;
};

// Calls visit(i, values) for rows[i], having checked the values against their checksum and their video.
void read_shard_rows(const std::filesystem::path& file, const std::string& array,
                     std::span<const ShardRow> rows,
                     const std::function<void(std::size_t, const Matrix&)>& visit);

std::string hdf5_version();

}  // namespace reelmark::store
