#include "engine/stage.hpp"

#include <spdlog/spdlog.h>

#include <unordered_set>

#include "dist/rank_gpus.hpp"
#include "store/feature_cache.hpp"
#include "core/bytes.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "video/reader.hpp"

namespace reelmark {
namespace {

std::vector<std::size_t> find_missing(const CachedStage& stage, std::span<const Digest> keys) {
  const FeatureIndex index(stage.folder, stage.array, FeatureIndex::Mode::update);
  std::vector<std::size_t> missing;
  std::unordered_set<Digest> seen;
  for (std::size_t video = 0; video < keys.size(); ++video) {
    if (seen.insert(keys[video]).second && !index.contains(keys[video])) missing.push_back(video);
  }
  if (!missing.empty()) write_atomically(stage.folder / "recipe.json", to_text(stage.recipe, 2) + '\n');
  return missing;
}

// Returns this rank's bad videos, as pairs of video and cause.
Json compute(const CachedStage& stage, std::span<const Digest> keys, std::span<const std::size_t> missing,
             const Group& group, const VideoWork& work) {
  std::mutex mutex;
  ShardWriter writer(stage.folder, stage.shard_seconds);
  Json failures = Json::array();
  const OneThreadEach one_each;
  const auto compute_one = [&](std::size_t item, std::size_t worker) {
    try {
      VideoArrays arrays = work(missing[item], worker);
      arrays.video = keys[missing[item]];
      const std::scoped_lock lock(mutex);
      writer.add(std::move(arrays));
    } catch (const VideoError& error) {
      const std::scoped_lock lock(mutex);
      failures.push_back({missing[item], error.what()});
    }
  };
  try {
    share_out({.activity = stage.name, .unit = "videos", .items = missing.size(), .workers = stage.workers},
              group, compute_one);
  } catch (const Interrupted&) {
    writer.flush();
    throw;
  } catch (const std::exception& error) {
    if (gpu_fault_behind(error)) writer.flush();
    throw;
  }
  writer.flush();
  return failures;
}

}  // namespace

StageReport run_stage(const CachedStage& stage, std::span<const Digest> keys, const Group& group,
                      const std::function<VideoWork()>& load) {
  const auto missing = values_from<std::size_t>(group.broadcast_bytes(
      std::string(bytes_of(group.is_root() ? find_missing(stage, keys) : std::vector<std::size_t>{}))));
  StageReport report{.reused = std::unordered_set(keys.begin(), keys.end()).size() - missing.size()};
  spdlog::info("{}: {} cached, {} to compute", stage.name, report.reused, missing.size());
  if (missing.empty()) return report;

  std::unordered_map<Digest, std::string> causes;
  for (const std::string& part : group.all_gather_bytes(to_text(compute(stage, keys, missing, group, load())))) {
    for (const Json& failure : Json::parse(part)) causes[keys[failure[0]]] = failure[1];
  }
  report.computed = missing.size() - causes.size();
  for (std::size_t video = 0; video < keys.size(); ++video) {
    if (causes.contains(keys[video])) report.failures[video] = causes[keys[video]];
  }
  // Indexed now, so that no other rank has to open every new shard.
  if (group.is_root()) const FeatureIndex indexed(stage.folder, stage.array, FeatureIndex::Mode::update);
  group.barrier();
  return report;
}

}  // namespace reelmark
