#include "video_finder.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "reelmark/support/error.hpp"
#include "reelmark/support/text.hpp"
#include "video_names.hpp"

namespace reelmark {
namespace {

std::optional<std::pair<dev_t, ino_t>> folder_identity(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

bool is_picture(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png";
}

// How many of the folders above two paths agree. Kinetics' are spelt with spaces or with underscores.
int shared_folders(const fs::path& left, const fs::path& right) {
  const auto plain = [](const fs::path& folder) {
    std::string name = lower_case(folder.filename().string());
    std::ranges::replace(name, ' ', '_');
    return name;
  };
  int count = 0;
  for (fs::path a = left.parent_path(), b = right.parent_path(); a.has_filename() && plain(a) == plain(b);
       a = a.parent_path(), b = b.parent_path()) {
    ++count;
  }
  return count;
}

// Larger is better.
auto fit_of(const std::string& path, const std::string& listed) {
  // The CVDF's copy of Kinetics-400 ships good files for its corrupt ones in a folder of their own.
  const bool replacement = path.find("replacement_for_corrupted") != std::string::npos;
  return std::tuple(has_video_extension(path), path == listed, replacement, shared_folders(path, listed),
                    video_stem(path) == video_stem(listed),
                    fs::path(path).extension() == fs::path(listed).extension());
}

// Another cut of the same YouTube video is another video.
bool times_differ(std::string_view path, std::string_view listed) {
  return video_stem(path) != video_stem(listed) && video_stem(path).size() == video_stem(listed).size();
}

}  // namespace

VideoFinder::VideoFinder(fs::path root) : root_(std::move(root)) {
  // A link to a folder above would bring in everything beside the root.
  for (fs::path above = fs::canonical(root_ / "."); above.has_relative_path();) {
    above = above.parent_path();
    if (const auto identity = folder_identity(above)) scanned_.emplace(*identity, Holds::videos);
  }
  scan("");
}

void VideoFinder::add(std::string path) {
  std::string id(video_id(path));
  paths_.emplace(std::move(id), std::move(path));
}

VideoFinder::Holds VideoFinder::scan(const std::string& folder) {
  const auto identity = folder_identity(root_ / folder / ".");
  if (!identity) return Holds::nothing;
  const auto [known, is_new] = scanned_.emplace(*identity, Holds::videos);
  if (is_new) known->second = list(folder);
  return known->second;
}

VideoFinder::Holds VideoFinder::list(const std::string& folder) {
  Holds holds = Holds::nothing;
  Names inner;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(root_ / folder / ".")) {
      const std::string name = entry.path().filename().string();
      if (name.starts_with('.')) continue;
      if (has_video_extension(name)) {
        add(folder + name);
        holds = Holds::videos;
      } else if (is_picture(name)) {
        holds = std::max(holds, Holds::frames);
      } else if (entry.is_symlink() || entry.is_directory()) {
        inner.push_back(folder + name);
      }
    }
  } catch (const fs::filesystem_error& error) {
    spdlog::warn("cannot look for videos in {}: {}", (root_ / folder).string(), error.code().message());
  }

  // Where the first folders all hold frames, the rest are taken to, which saves a listing for each video.
  constexpr std::size_t enough = 32;
  std::size_t of_frames = 0;
  bool only_frames = true;
  std::ranges::sort(inner);
  for (const std::string& path : inner) {
    const Holds found = only_frames && of_frames >= enough ? Holds::frames : scan(path + '/');
    if (found != Holds::nothing) holds = Holds::videos;
    if (found == Holds::videos) only_frames = false;
    if (found == Holds::frames) {
      add(path);
      ++of_frames;
    }
  }
  return holds;
}

fs::path VideoFinder::find(const std::string& listed, const std::string& place) const {
  Names best;
  for (auto [entry, end] = paths_.equal_range(std::string(video_id(listed))); entry != end; ++entry) {
    const std::string& path = entry->second;
    if (times_differ(path, listed)) continue;
    if (!best.empty() && fit_of(path, listed) > fit_of(best[0], listed)) best.clear();
    if (best.empty() || fit_of(path, listed) == fit_of(best[0], listed)) best.push_back(path);
  }
  if (best.empty()) return root_ / listed;
  std::ranges::sort(best);
  for (std::size_t i = 1; i < best.size(); ++i) {
    if (std::error_code ignored; fs::equivalent(root_ / best[0], root_ / best[i], ignored)) continue;
    fail<InputError>("{}: '{}' could be {} or {}, in {}; set videos to a folder that holds only one of them",
                     place, listed, best[0], best[i], root_.string());
  }
  return root_ / best[0];
}

}  // namespace reelmark
