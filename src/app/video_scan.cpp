#include "app/video_scan.hpp"

#include <pthread.h>

#include <array>

#include "core/bytes.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "core/saved_work.hpp"
#include "dist/messages.hpp"
#include "video/folder_snapshot.hpp"

namespace reelmark::app {
namespace {

// Looking at files mostly waits on the file system, so it takes more threads than there are cores.
constexpr std::size_t lookup_threads = 8;
constexpr double seconds_between_memos = 300;
// Raise this whenever a change to reading packets changes a video's traits, or whether it is whole.
constexpr int traits_version = 1;

using VideosOfFile = std::vector<std::size_t>;

std::vector<VideosOfFile> videos_by_file(const JobDataset& source) {
  std::map<std::string_view, VideosOfFile> by_path;
  for (const std::size_t video : source.needed)
    by_path[source.dataset.videos[video].path.native()].push_back(video);
  std::vector<VideosOfFile> files;
  for (auto& [path, videos] : by_path) files.push_back(std::move(videos));
  return files;
}

std::string hashes_of(const JobDataset& source) { return "hashes of " + source.name; }

// One rank's share of the files. It looks at each of them once, however many segments it has.
class ShareScan {
 public:
  ShareScan(const JobDataset& source, std::span<const VideosOfFile> files, const VideoMemo& memo)
      : lookups(files.size()), source_(source), files_(files), memo_(&memo) {
    for (const VideosOfFile& videos : files) {
      first_traits_.push_back(traits.size());
      traits.resize(traits.size() + videos.size());
    }
  }

  // Saves the memo even if the job is stopped, so that a resumed job need not read those files again.
  void run(const Group& world) {
    progress_.emplace(world.size() > 1 ? "identifying this rank's videos" : "identifying videos", "files",
                      files_.size());
    ThreadGroup threads([] {});
    threads.start([this] {
      ::pthread_setname_np(::pthread_self(), "identifying");  // Its own threads inherit the name.
      parallel_for(files_.size(), lookup_threads, [this](std::size_t file) { scan(file); });
    });
    try {
      threads.join();
    } catch (const Interrupted&) {
      save();
      throw;
    }
    progress_.reset();
  }

  std::vector<VideoLookup> lookups;
  std::vector<VideoTraits> traits;  // Of each video of each file.
  std::map<std::size_t, std::string> failures;
  std::map<std::size_t, FolderSnapshot> snapshots;  // By the folder's first video.

 private:
  VideoLookup look_up(std::size_t video) {
    const fs::path& path = source_.dataset.videos[video].path;
    const auto began = std::chrono::system_clock::now();
    const std::optional<FolderVersion> folder = folder_version(path);
    const std::vector<fs::path> parts = folder ? frame_files(path) : std::vector{path};
    const ListedFiles listed = list_video(parts);
    const VideoLookup lookup{.content = memo_->content_of(listed), .is_folder = folder.has_value()};
    if (!folder) return lookup;
    FolderSnapshot snapshot{.version = *folder,
                            .last_change = listed.last_change,
                            .sequence = sequence_of(parts),
                            .content = lookup.content.whole};
    if (!snapshot.was_settled_at(began)) return lookup;
    const std::scoped_lock lock(mutex_);
    snapshots[video] = std::move(snapshot);
    return lookup;
  }

  VideoTraits traits_of(std::size_t video, const VideoLookup& lookup) const {
    VideoSource from = source_.source(video);
    const Digest name =
        lookup.content.whole.then(decoder_version())
            .then(bytes_of(std::array<double, 3>{traits_version, from.segment.start, from.segment.end}));
    if (const std::optional<VideoTraits> known = memo_->traits_of(name)) return *known;
    stop_if_requested();
    from.is_unchanged = [&] {
      std::error_code gone;
      return exists(from.path, gone) && list_video({&from.path, 1}).stamp == lookup.content.stamp;
    };
    const std::unique_ptr<FrameReader> reader = open_video(from);
    const bool is_variable = reader->scan().is_variable();
    from.require_unchanged();
    return {.video = name,
            .is_cropped = reader->is_cropped() ? 1U : 0U,
            .has_variable_rate = is_variable ? 1U : 0U};
  }

  void note_failure(std::size_t video, const std::string& cause) {
    const std::scoped_lock lock(mutex_);
    failures[video] = source_.explained(cause);
  }

  void scan(std::size_t file) {
    const VideosOfFile& videos = files_[file];
    try {
      lookups[file] = look_up(videos[0]);
    } catch (const std::runtime_error& error) {
      const auto* system = dynamic_cast<const std::system_error*>(&error);
      for (const std::size_t video : videos)
        note_failure(video, system != nullptr ? system->code().message() : error.what());
      return;
    }
    const std::span own = std::span(traits).subspan(first_traits_[file], videos.size());
    for (std::size_t i = 0; i < videos.size() && !lookups[file].is_folder; ++i) {
      try {
        own[i] = traits_of(videos[i], lookups[file]);
      } catch (const VideoError& error) {
        note_failure(videos[i], error.what());
      }
    }
    const std::scoped_lock lock(mutex_);
    unsaved_contents_.push_back(lookups[file].content);
    std::ranges::copy(own, std::back_inserter(unsaved_traits_));
    progress_->advance();
    if (since_save_.seconds() > seconds_between_memos) save();
  }

  void save() {
    const std::size_t files = unsaved_contents_.size();
    memo_->store(std::exchange(unsaved_contents_, {}), std::exchange(unsaved_traits_, {}));
    add_saved(hashes_of(source_), files);
    since_save_ = {};
  }

  const JobDataset& source_;
  std::span<const VideosOfFile> files_;
  const VideoMemo* memo_;
  std::vector<std::size_t> first_traits_;

  std::mutex mutex_;  // Guards the failures, and the rest.
  std::vector<VideoContent> unsaved_contents_;
  std::vector<VideoTraits> unsaved_traits_;
  Stopwatch since_save_;
  std::optional<Progress> progress_;
};

template <class Record>
std::vector<Record> of_all_ranks(const std::vector<Record>& own, const Group& world) {
  std::vector<Record> all;
  for (const std::vector<Record>& theirs : all_gather(world, own))
    all.insert(all.end(), theirs.begin(), theirs.end());
  return all;
}

}  // namespace

std::vector<ScannedVideo> scan_videos(JobDataset& source, VideoMemo& memo, const Group& world) {
  const std::vector<VideosOfFile> files = videos_by_file(source);
  const auto share_begin = [&](std::size_t rank) {
    return files.begin() + static_cast<std::ptrdiff_t>(rank * files.size() / world.size());
  };
  ShareScan share(source, {share_begin(world.rank()), share_begin(world.rank() + 1)}, memo);
  note_saved(hashes_of(source), 0, files.size(), "files");
  share.run(world);

  const std::vector<VideoLookup> lookups = of_all_ranks(share.lookups, world);
  const std::vector<VideoTraits> traits = of_all_ranks(share.traits, world);
  for (auto& theirs : all_gather(world, share.failures)) source.failures.merge(theirs);
  for (const VideosOfFile& videos : files) KnownFolder::set(source.dataset.videos[videos[0]].path, {});
  for (const auto& theirs : all_gather(world, share.snapshots)) {
    for (const auto& [video, snapshot] : theirs)
      KnownFolder::set(source.dataset.videos[video].path, snapshot);
  }

  std::vector<VideoContent> contents;
  std::vector<ScannedVideo> scanned;
  for (std::size_t file = 0; file < files.size(); ++file) {
    contents.push_back(lookups[file].content);
    for (const std::size_t video : files[file])
      scanned.push_back({.video = video, .lookup = lookups[file], .traits = traits[scanned.size()]});
  }
  if (world.is_root()) memo.store(contents, traits);
  note_saved(hashes_of(source), files.size(), files.size(), "files");
  memo.note(contents, traits);
  return scanned;
}

}  // namespace reelmark::app
