#include "engine/job_dataset.hpp"

#include "core/bytes.hpp"
#include "core/indices.hpp"
#include "data/keyframes.hpp"
#include "video/folder_snapshot.hpp"

namespace reelmark::engine {

// Reelmark 0.1 chose frames by the average rate alone, and what it stored is right where that is constant.
Digest JobDataset::key(std::size_t video, Timing timing) const {
  const Identity& identity = identities[video];
  if (timing != Timing::timestamps || !identity.has_variable_rate) return identity.key;
  return {.high = identity.key.high, .low = identity.key.then("timestamps").low};
}

Digest JobDataset::row_digest(std::size_t row) const {
  if (row_digests.empty()) {
    const Matrix features = read_features(indices_below(dataset.videos.size()), false).values;
    for (std::size_t i = 0; i < features.rows; ++i)
      row_digests.push_back(digest_of(bytes_of(features.row(i))));
  }
  return row_digests[row];
}

bool JobDataset::is_unchanged(std::size_t video) const {
  if (!identities[video].file) return true;
  try {
    return watch->content_of(dataset.videos[video].path) == identities[video].file;
  } catch (const std::runtime_error&) {
    return false;
  }
}

VideoSource JobDataset::source(std::size_t video) const {
  const auto has_read_unchanged = [this, video] {
    const std::shared_ptr<KnownFolder> known = KnownFolder::find(dataset.videos[video].path);
    return (known && known->snapshot.content == identities[video].file) || is_unchanged(video);
  };
  return {.path = dataset.videos[video].path,
          .segment = dataset.videos[video].segment,
          .folder_fps = frame_rate.value_or(default_folder_fps),
          .is_unchanged = has_read_unchanged};
}

std::string JobDataset::name_of(std::size_t video) const {
  const Video& entry = dataset.videos[video];
  return (entry.path.empty() ? entry.id : entry.path.string()) +
         (entry.segment.whole() ? "" : " (" + entry.id + ")");
}

std::string JobDataset::explained(const std::string& cause) const {
  const bool may_be_cut = cause.ends_with("no frame in the segment") && settings.at("format").text() == "ava";
  return cause + (may_be_cut ? cut_video_hint : "");
}

const VideoLists* JobDataset::share(VideoLists lists) {
  if (lists.all.empty()) {
    for (const Videos* part : {&lists.train, &lists.val, &lists.test})
      lists.all.insert(lists.all.end(), part->begin(), part->end());
  }
  return &*shared_lists.insert(std::move(lists)).first;
}

}  // namespace reelmark::engine
