#include "store/feature_cache.hpp"

#include <spdlog/spdlog.h>

#include "core/bytes.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "reelmark/core/error.hpp"
#include "store/checksummed.hpp"
#include "store/gc.hpp"

namespace reelmark::store {
namespace {

constexpr std::size_t max_shard_bytes = std::size_t{32} << 20;

struct IndexedShard {
  std::uintmax_t bytes = 0;
  ShardContents contents;
};

Json to_json(const std::string& name, const IndexedShard& shard) {
  return {{"name", name},
          {"bytes", shard.bytes},
          {"arrays", shard.contents.arrays},
          {"videos", as_blob(bytes_of(shard.contents.videos))},
          {"damaged_frames", as_blob(bytes_of(shard.contents.damaged_frames))},
          {"damage_is_certain", shard.contents.damage_is_certain}};
}

std::map<std::string, IndexedShard> read_segments(const fs::path& folder) {
  std::map<std::string, IndexedShard> shards;
  for (const fs::path& file : files_in(folder, ".index")) {
    const std::optional<Json> segment = read_checksummed(file, index_format);
    if (!segment) continue;
    for (const Json& shard : segment->at("shards")) {
      const auto blob = [&](const char* key) { return bytes_of(shard.at(key).get_binary()); };
      shards[shard.at("name")] = {
          .bytes = shard.at("bytes"),
          .contents = {.arrays = shard.at("arrays"),
                       .videos = values_from<Digest>(blob("videos")),
                       .damaged_frames = values_from<std::uint64_t>(blob("damaged_frames")),
                       .damage_is_certain = shard.value("damage_is_certain", false)}};
    }
  }
  return shards;
}

void discard(const fs::path& shard) {
  std::error_code ignored;
  fs::remove(shard, ignored);
}

}  // namespace

fs::path recipe_folder(const fs::path& cache, const Json& recipe, std::string_view kind) {
  // Parsed into a sorted object, so that the order of the keys is no part of the hash.
  return cache / kind / digest_of(nlohmann::json::parse(to_text(recipe)).dump()).hex();
}

std::size_t stored_size(const VideoArrays& video) {
  std::size_t bytes = 0;
  for (const auto& [name, array] : video.arrays) bytes += array.values.size() * sizeof(float);
  for (const auto& [name, array] : video.half_arrays) bytes += array.bytes.size();
  return bytes;
}

void ShardWriter::add(VideoArrays video) {
  if (pending_.empty()) age_ = {};
  pending_bytes_ += stored_size(video);
  pending_.push_back(std::move(video));
  flush_if_due();
}

void ShardWriter::flush_if_due() {
  if (pending_bytes_ >= max_shard_bytes || age_.seconds() >= max_seconds_) flush();
}

void ShardWriter::flush() {
  if (pending_.empty()) return;
  write_shard(folder_ / (unique_name() + ".h5"), pending_);
  videos_written_ += take().size();
}

std::vector<VideoArrays> ShardWriter::take() {
  pending_bytes_ = 0;
  return std::exchange(pending_, {});
}

void read_shards(std::span<const ShardRequest> requests, const std::string& array, const VisitValues& visit) {
  std::string damage;
  Progress progress("reading the cache", "shards", requests.size());
  for (const ShardRequest& request : requests) {
    try {
      read_shard_rows(request.shard, array, request.rows,
                      [&](std::size_t i, const Matrix& values) { visit(request.positions[i], values); });
    } catch (const DamagedShard& error) {
      discard(request.shard);
      damage = error.what();
    }
    progress.advance();
  }
  if (!damage.empty()) fail<CacheLoss>("{}; the shard was removed", damage);
}

FeatureIndex::FeatureIndex(fs::path folder, std::string array, Mode mode)
    : folder_(std::move(folder)), array_(std::move(array)) {
  std::map<std::string, IndexedShard> indexed = read_segments(folder_);
  Json adopted = Json::array();
  if (mode == Mode::update) mark_used(folder_);
  const std::vector<fs::path> files = files_in(folder_, ".h5");
  Progress progress("indexing the cache", "shards", files.size());
  for (const fs::path& file : files) {
    progress.advance();
    const std::string name = file.filename();
    std::error_code gone;
    try {
      if (!indexed.contains(name)) {
        const IndexedShard shard{.bytes = fs::file_size(file, gone), .contents = read_shard_contents(file)};
        adopted.push_back(to_json(name, indexed[name] = shard));
      } else if (mode == Mode::update && fs::file_size(file, gone) != indexed[name].bytes) {
        fail<DamagedShard>("{}: its size has changed", file.string());
      }
    } catch (const DamagedShard& damage) {
      if (mode == Mode::read) continue;
      spdlog::warn("removing a damaged shard: {}", damage.what());
      discard(file);
      continue;
    }
    const ShardContents& contents = indexed[name].contents;
    if (std::ranges::count(contents.arrays, array_) == 0) continue;
    const auto shard = static_cast<std::uint32_t>(shards_.size());
    shards_.push_back(file);
    for (std::uint32_t row = 0; row < contents.videos.size(); ++row) {
      if (contents.damaged_frames.at(row) > 0 && !contents.damage_is_certain) continue;
      places_.try_emplace(
          contents.videos[row],
          Place{.shard = shard, .row = row, .damaged_frames = contents.damaged_frames.at(row)});
    }
  }
  if (mode == Mode::update && !adopted.empty())
    write_checksummed(folder_, ".index", index_format, {{"shards", adopted}});
}

const FeatureIndex::Place& FeatureIndex::place_of(const Digest& video) const {
  const auto found = places_.find(video);
  if (found == places_.end()) fail<CacheLoss>("features have gone missing from {}", folder_.string());
  return found->second;
}

std::uint64_t FeatureIndex::damaged_frames(const Digest& video) const {
  return place_of(video).damaged_frames;
}

Matrix FeatureIndex::read(const Digest& video) const {
  Matrix found;
  read({&video, 1}, [&](std::size_t, const Matrix& values) { found = values; });
  return found;
}

HalfMatrix FeatureIndex::read_halves(const Digest& video) const {
  const Place& place = place_of(video);
  try {
    std::unique_lock lock(mutex_);
    const HalfArray& array =
        half_arrays_.try_emplace(place.shard, shards_[place.shard], array_).first->second;
    lock.unlock();
    return array.read({.row = place.row, .video = video});
  } catch (const DamagedShard& error) {
    discard(shards_[place.shard]);
    fail<CacheLoss>("{}; the shard was removed", error.what());
  }
}

std::vector<ShardRequest> FeatureIndex::locate(std::span<const Digest> videos) const {
  // HDF5 reads 64 KiB for each row that is not in its last block, so the rows are taken in their stored
  // order.
  std::vector<std::tuple<std::uint32_t, std::uint32_t, std::size_t>> order;
  for (const Digest& video : videos) {
    const Place& place = place_of(video);
    order.emplace_back(place.shard, place.row, order.size());
  }
  std::ranges::sort(order);
  std::vector<ShardRequest> requests;
  std::optional<std::uint32_t> last_shard;
  for (const auto& [shard, row, position] : order) {
    if (std::exchange(last_shard, shard) != shard) requests.push_back({.shard = shards_[shard]});
    requests.back().rows.push_back({.row = row, .video = videos[position]});
    requests.back().positions.push_back(position);
  }
  return requests;
}

void FeatureIndex::read(std::span<const Digest> videos, const VisitValues& visit) const {
  read_shards(locate(videos), array_, visit);
}

}  // namespace reelmark::store
