#include "app/identities.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <unordered_map>

#include "app/leaks.hpp"
#include "app/video_scan.hpp"
#include "core/bytes.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "dist/messages.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

bool depends_on_rate(const Plan& plan, const JobDataset& source) {
  return std::ranges::any_of(plan.graphs, [&](const Graph* graph) {
    return graph->state().dataset == &source && graph->state().timing != Timing::none;
  });
}

void require_rate(const JobDataset& source, const Video& folder, bool is_timed) {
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

void identify(JobDataset& source, const Plan& plan, const std::shared_ptr<VideoMemo>& memo,
              const Group& world) {
  const std::vector<Video>& videos = source.dataset.videos;
  const bool is_timed = depends_on_rate(plan, source);
  // The scan may take long, so the first video is checked before it.
  if (std::error_code ignored;
      !source.needed.empty() && fs::is_directory(videos[source.needed[0]].path, ignored))
    require_rate(source, videos[source.needed[0]], is_timed);
  for (const ScannedVideo& found : scan_videos(source, *memo, world)) {
    if (!found.lookup.content.whole) continue;
    if (found.lookup.is_folder) require_rate(source, videos[found.video], is_timed);
    const VideoSource from = source.source(found.video);
    const std::array facts = {from.segment.start, from.segment.end,
                              found.lookup.is_folder ? from.folder_fps : 0};
    source.identities[found.video] = {
        .key = cache_key(found, memo->cache_name(found.lookup.content), bytes_of(facts)),
        .content = cache_key(found, found.lookup.content.whole, bytes_of(facts)),
        .file = found.lookup.content.whole,
        .bytes = found.lookup.content.bytes,
        .has_variable_rate = found.traits.has_variable_rate != 0};
  }
  source.watch = std::make_shared<VideoWatch>(memo);
}

void identify_rows(JobDataset& source, IdentityMemo& memo, const Group& world) {
  const Digest content = from_root(world, [&] {
    const Identity file = memo.hash({&source.feature_file, 1});
    memo.remember({&file, 1});
    return file.content;
  });
  std::ranges::fill(source.identities, JobDataset::Identity{.key = content, .content = content});
}

// A duplicate counts twice in the scores, even if it leaks nothing.
void warn_of_copies(const JobDataset& source) {
  std::unordered_map<Digest, std::size_t> first;
  std::vector<std::pair<const Video*, const Video*>> copies;
  for (const std::size_t video : source.needed) {
    const auto [original, is_new] = first.emplace(source.identities[video].key, video);
    if (!is_new && original->first)
      copies.emplace_back(&source.dataset.videos[original->second], &source.dataset.videos[video]);
  }
  if (copies.empty() || source.holds_features()) return;
  const auto [a, b] =
      std::ranges::max(copies, {}, [](const auto& pair) { return pair.first->split != pair.second->split; });
  spdlog::warn("dataset {}: {} with the same content as another, such as {} ({}) and {} ({})", source.name,
               counted(copies.size(), "video"), a->id, name_of(a->split), b->id, name_of(b->split));
}

}  // namespace

IdentityMemo open_identity_memo(const fs::path& cache, const Group& world) {
  return {cache, world.is_root() ? read_memos(cache) : Memos()};
}

void identify_videos(Plan& plan, IdentityMemo& memo, const Group& world) {
  const fs::path& cache = plan.workspace.cache;
  const auto video_memo =
      std::make_shared<VideoMemo>(cache, from_root(world, [&] { return read_memos(cache); }));
  for (JobDataset& source : plan.datasets) {
    if (!source.feature_file.empty()) identify_rows(source, memo, world);
    if (!source.holds_features()) identify(source, plan, video_memo, world);
  }
  if (!world.is_root()) return;
  const Progress progress("looking for leaks");
  for (const JobDataset& source : plan.datasets) warn_of_copies(source);
  audit_datasets(plan);
  if (plan.goal == Goal::evaluate) require_valid_datasets(plan);
}

}  // namespace reelmark::app
