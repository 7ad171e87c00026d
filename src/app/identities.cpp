#include "app/identities.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <unordered_map>

#include "app/leaks.hpp"
#include "core/bytes.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "video/sampling.hpp"
#include "app/video_scan.hpp"

namespace reelmark {
namespace {

bool depends_on_rate(const Plan& plan, const Source& source) {
  const auto is_timed_unit = [&](const Unit& unit) {
    const Demand& demand = plan.demands[unit.demand];
    return demand.source == &source && demand.opens_videos() && timing_of(plan, unit) != Timing::none;
  };
  const auto is_timed_view = [&](const Demand& demand) {
    return demand.source == &source && demand.extractor && timing_of(demand.view) != Timing::none;
  };
  return std::ranges::any_of(plan.units, is_timed_unit) || std::ranges::any_of(plan.demands, is_timed_view);
}

void require_rate(const Source& source, const Video& folder, bool is_timed) {
  if (source.frame_rate || (folder.segment.whole() && !is_timed)) return;
  fail<InputError>(
      "dataset {}: {} is a folder of frames, and {} depends on their rate; set the dataset's frame_rate "
      "to the frames a second at which they were extracted",
      source.name, folder.path.string(), is_timed ? "the choice of frames" : "its segment");
}

// The first half is the same in every cache and every release, since trained weights record it.
Digest cache_key(const ScannedVideo& video, const Digest& name, std::string_view facts) {
  Digest key = name.then(facts);
  // Reelmark 0.1 ignored a container's crop.
  if (video.traits.is_cropped != 0) key = key.then("cropped");
  return {.high = video.lookup.content.sample.then(facts).high, .low = key.low};
}

void identify(Source& source, const Plan& plan, const std::shared_ptr<VideoMemo>& memo, const Group& world) {
  const std::vector<Video>& videos = source.dataset.videos;
  const bool is_timed = depends_on_rate(plan, source);
  // At once, where the first video shows it, since the scan may take long.
  if (std::error_code ignored;
      !source.needed.empty() && fs::is_directory(videos[source.needed[0]].path, ignored))
    require_rate(source, videos[source.needed[0]], is_timed);
  for (const ScannedVideo& found : scan_videos(source, *memo, world)) {
    if (!found.lookup.content.whole) continue;
    if (found.lookup.is_folder) require_rate(source, videos[found.video], is_timed);
    const VideoSource from = source.video_source(found.video);
    const std::array facts = {from.segment.start, from.segment.end,
                              found.lookup.is_folder ? from.folder_fps : 0};
    source.identities[found.video] =
        cache_key(found, memo->cache_name(found.lookup.content), bytes_of(facts));
    source.contents[found.video] = cache_key(found, found.lookup.content.whole, bytes_of(facts));
    source.file_contents[found.video] = found.lookup.content.whole;
    if (found.traits.has_variable_rate != 0) source.of_variable_rate.insert(found.video);
    source.bytes[found.video] = found.lookup.content.bytes;
  }
  source.watch = std::make_shared<VideoWatch>(memo);
  // Another job may have added to the memos while the ranks were reading them.
  source.identities = values_from<Digest>(world.broadcast_bytes(std::string(bytes_of(source.identities))));
}

void identify_rows(Source& source, IdentityMemo& memo, const Group& world) {
  Identity file;
  if (world.is_root()) {
    file = memo.hash({&source.dataset.source, 1});
    memo.remember({&file, 1});
  }
  std::ranges::fill(source.identities,
                    values_from<Digest>(world.broadcast_bytes(std::string(bytes_of(std::array{file.content}))))[0]);
}

// Even a copy that leaks nothing counts twice.
void warn_of_copies(const Source& source) {
  std::unordered_map<Digest, std::size_t> first;
  std::vector<std::pair<const Video*, const Video*>> copies;
  for (const std::size_t video : source.needed) {
    const auto [original, is_new] = first.emplace(source.identities[video], video);
    if (!is_new && original->first)
      copies.emplace_back(&source.dataset.videos[original->second], &source.dataset.videos[video]);
  }
  if (copies.empty() || source.holds_features) return;
  const auto [a, b] =
      std::ranges::max(copies, {}, [](const auto& pair) { return pair.first->split != pair.second->split; });
  spdlog::warn("dataset {}: {} with the same content as another, such as {} ({}) and {} ({})", source.name,
               counted(copies.size(), "video"), a->id, name_of(a->split), b->id, name_of(b->split));
}

}  // namespace

// Reelmark 0.1 chose frames by the average rate alone, and what it stored is right where that is constant.
Digest Source::key(std::size_t video, Timing timing) const {
  const Digest& identity = identities[video];
  if (timing != Timing::timestamps || !of_variable_rate.contains(video)) return identity;
  return {.high = identity.high, .low = identity.then("timestamps").low};
}

Timing timing_of(const Plan& plan, const Unit& unit) {
  const Demand& demand = plan.demands[unit.demand];
  return unit.task->needs().timing.value_or(demand.tracking ? Timing::average_rate : timing_of(demand.view));
}

Digest feature_key(const Demand& demand, std::size_t video) {
  return demand.source->key(video, timing_of(demand.view));
}

void identify_videos(Plan& plan, IdentityMemo& memo, const Group& world) {
  const auto video_memo = std::make_shared<VideoMemo>(plan.cache);
  for (Source& source : plan.sources) {
    if (source.holds_features) {
      identify_rows(source, memo, world);
    } else {
      identify(source, plan, video_memo, world);
    }
  }
  if (!world.is_root()) return;
  for (const Source& source : plan.sources) warn_of_copies(source);
  audit_datasets(plan);
  if (plan.goal == Goal::evaluate) require_sound_datasets(plan);
}

}  // namespace reelmark
