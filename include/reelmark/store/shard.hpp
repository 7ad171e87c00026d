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

// Row-major 16-bit floats, for arrays that would take too much disk in 32 bits.
struct HalfMatrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::string bytes;
};

// One model's outputs for one video. Each array has a name, a fixed width and any number of rows.
struct VideoArrays {
  Digest video;
  std::uint64_t damaged_frames = 0;
  std::map<std::string, Matrix> arrays;
  std::map<std::string, HalfMatrix> half_arrays;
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

// A shard's 16-bit array. HDF5 only finds its rows, once, so that threads can then read them side by side.
class HalfArray {
 public:
  HalfArray(std::filesystem::path file, const std::string& array);

  // Checks the values as read_shard_rows() does.
  HalfMatrix read(const ShardRow& wanted) const;

 private:
  std::filesystem::path file_;
  std::size_t start_ = 0;  // Of the values, in bytes.
  std::size_t columns_ = 0;
  std::vector<std::uint64_t> offsets_;
  std::vector<std::uint64_t> checksums_;
};

// Reads every row of every array. Throws DamagedShard.
void verify_shard(const std::filesystem::path& file);

std::string hdf5_version();

}  // namespace reelmark::store
