#include "app/tracks.hpp"

#include <spdlog/spdlog.h>

#include <regex>
#include <set>

#include "engine/memory.hpp"
#include "core/bytes.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tasks/stages.hpp"
#include "tasks/tracks/tracking.hpp"
#include "video/sampling.hpp"
#include "app/stages.hpp"

namespace reelmark {
namespace {

constexpr std::size_t track_lookup_threads = 8;

// Trokens' authors name a file as its video, up to the first dot, and Kinetics' by the YouTube id alone.
// Videos that share a name need the folders of their ids too.
fs::path find_track_file(const fs::path& folder, const Video& video) {
  static const std::regex kinetics(R"(.{11}_\d{6}_\d{6})");
  const std::string file = video.path.filename();
  const std::string name = file.substr(0, file.find('.'));
  const fs::path id = fs::path(video.id).relative_path();
  std::vector<fs::path> names = {id, fs::path(id).replace_extension(), name};
  if (std::regex_match(name, kinetics)) names.emplace_back(name.substr(0, 11));
  for (const fs::path& each : names) {
    for (const char* extension : {".pkl", ".safetensors"}) {
      if (fs::path path = folder / each += extension; fs::exists(path)) return path;
    }
  }
  fail("has no track file: there is no {}.pkl", (folder / names.back()).string());
}

// On the root. Returns the failures.
Json find_track_files(const Demand& demand, const std::vector<std::size_t>& videos, IdentityMemo& memo) {
  TrackedVideos& tracked = *demand.tracked;
  const fs::path folder = demand.source->tracks_folder();
  std::vector<Identity> identities(videos.size());
  std::vector<std::string> causes(videos.size());
  parallel_for(videos.size(), track_lookup_threads, [&](std::size_t i) {
    try {
      tracked.files[videos[i]] = find_track_file(folder, demand.source->dataset.videos[videos[i]]);
      identities[i] = memo.hash({&tracked.files[videos[i]], 1});
      tracked.keys[videos[i]] = tracked.keys[videos[i]].then(identities[i].content);
    } catch (const std::runtime_error& error) {
      causes[i] = error.what();
    }
  });
  memo.remember(identities);

  std::map<std::size_t, std::string> failures;
  std::map<fs::path, std::size_t> owners;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    if (!causes[i].empty()) {
      failures[videos[i]] = causes[i];
    } else if (const auto [owner, is_new] = owners.emplace(tracked.files[videos[i]], videos[i]); !is_new) {
      fail<InputError>(
          "{}: would be the track file of both '{}' and '{}'; name the files as the ids, with their folders",
          owner->first.string(), demand.source->dataset.videos[owner->second].id,
          demand.source->dataset.videos[videos[i]].id);
    }
  }
  return failures;
}

std::vector<std::size_t> sound_videos(const Demand& demand) {
  std::vector<std::size_t> videos = demand.videos;
  std::erase_if(videos, [&](std::size_t video) { return demand.failed(video); });
  return videos;
}

void share_track_files(Demand& demand, IdentityMemo& memo, const Group& world) {
  TrackedVideos& tracked = *demand.tracked;
  tracked.files.resize(tracked.keys.size());
  const Json failures = world.is_root() ? find_track_files(demand, sound_videos(demand), memo) : Json();
  Json::parse(world.broadcast_bytes(to_text(failures))).get_to(demand.failures);
  tracked.keys = values_from<Digest>(world.broadcast_bytes(std::string(bytes_of(tracked.keys))));
  std::string paths;
  for (const fs::path& file : tracked.files) paths += file.string() + '\0';
  std::istringstream stream(world.broadcast_bytes(paths));
  for (fs::path& file : tracked.files) {
    std::getline(stream, paths, '\0');
    file = paths;
  }
}

StageReport track(const Plan& plan, Demand& demand, const Cluster& cluster) {
  TrackedVideos& tracked = *demand.tracked;
  const std::vector<std::size_t> videos = sound_videos(demand);
  std::vector<Digest> keys;
  for (const std::size_t video : videos) keys.push_back(tracked.keys[video]);
  const Json& recipe = demand.recipe.at("tracks");
  const CachedStage stage{.name = "tracks",
                          .recipe = recipe,
                          .folder = recipe_folder(plan.cache, recipe, "tracks"),
                          .array = TrackStore::main_array,
                          .shard_seconds = plan.shard_seconds,
                          .workers = static_cast<std::size_t>(cluster.placement.threads)};
  const auto load = [&] { return tracking_work(*demand.tracking, tracked, videos, cluster.placement); };
  StageReport report;
  advising_on_memory("lower the evaluation's tracking_fps or tracker_resolution", [&] {
    report =
        provide_stage({.cached = stage, .videos = videos, .keys = keys, .load = load}, demand, cluster.world);
  });
  tracked.store.emplace(stage.folder);
  return report;
}

// In every run, since the tracks may come from the cache. A sample is enough to show the habit.
void warn_of_smaller_copies(const Demand& demand) {
  const std::vector<std::size_t> videos = sound_videos(demand);
  Names crowded;
  const std::vector<std::size_t> sample =
      evenly_spaced(videos.size(), std::min<std::size_t>(videos.size(), 100));
  for (const std::size_t i : sample) {
    if (crowds_a_corner(demand.tracked->tracks(videos[i])))
      crowded.push_back(demand.tracked->files[videos[i]]);
  }
  if (crowded.empty()) return;
  spdlog::warn(
      "dataset {}: in {} of {} looked at, such as {}, all points start in the top left of the frame; were "
      "they "
      "made from smaller copies of the videos?",
      demand.source->name, crowded.size(), counted(sample.size(), "track file"), crowded[0]);
}

StageReport provide_for(const Plan& plan, Demand& demand, IdentityMemo& memo, const Cluster& cluster) {
  demand.tracked->keys = demand.source->identities;
  if (demand.tracking->from_files) share_track_files(demand, memo, cluster.world);
  StageReport report = track(plan, demand, cluster);
  if (demand.tracking->from_files && cluster.world.is_root()) warn_of_smaller_copies(demand);
  return report;
}

}  // namespace

Names check_track_files(Plan& plan, IdentityMemo& memo, const Cluster& cluster) {
  std::set<std::string> problems;
  for (Demand& demand : plan.demands) {
    if (!demand.tracked || !demand.tracking->from_files) continue;
    try {
      cluster.world.together([&] { provide_for(plan, demand, memo, cluster); });
    } catch (const InputError& error) {
      problems.emplace(error.what());
    }
  }
  return {problems.begin(), problems.end()};
}

void provide_tracks(Plan& plan, IdentityMemo& memo, const Cluster& cluster, Json& work) {
  const auto add = [&](const char* key, std::size_t count) {
    work[key] = work.value(key, std::size_t{0}) + count;
  };
  for (Demand& demand : plan.demands) {
    if (!demand.tracked) continue;
    const StageReport report = provide_for(plan, demand, memo, cluster);
    add("videos_decoded", report.computed);
    add("tracks_computed", report.computed);
    add("tracks_reused", report.reused);
  }
}

}  // namespace reelmark
