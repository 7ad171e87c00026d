#include "data/video_finder.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <map>
#include <tuple>

#include "core/faults.hpp"
#include "core/progress.hpp"
#include "data/tree_memo.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

std::optional<std::pair<dev_t, ino_t>> folder_identity(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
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

// YouTube ids are case-sensitive. ActivityNet puts "v_" before them.
bool is_youtube_id(std::string_view id) {
  constexpr std::size_t length = 11;
  if (id.size() == length + 2 && id.starts_with("v_")) id.remove_prefix(2);
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  return id.size() == length && std::ranges::all_of(id, allowed);
}

// Lists the videos and the folders of frames under a root.
class TreeWalk {
 public:
  explicit TreeWalk(fs::path root);

  Names paths;  // Relative to the root.

 private:
  enum class Holds : std::uint8_t { nothing, frames, videos };

  Holds scan(const std::string& folder);
  Holds list(const std::string& folder);

  fs::path root_;
  Progress progress_{"looking for videos", "files"};
  std::map<std::pair<dev_t, ino_t>, Holds> scanned_;  // Links may lead to a folder again.
};

TreeWalk::TreeWalk(fs::path root) : root_(std::move(root)) {
  // A link to a folder above would bring in everything beside the root.
  for (fs::path above = fs::canonical(root_ / "."); above.has_relative_path();) {
    above = above.parent_path();
    if (const auto identity = folder_identity(above)) scanned_.emplace(*identity, Holds::videos);
  }
  scan("");
}

TreeWalk::Holds TreeWalk::scan(const std::string& folder) {
  const auto identity = folder_identity(root_ / folder / ".");
  if (!identity) return Holds::nothing;
  const auto [known, is_new] = scanned_.emplace(*identity, Holds::videos);
  if (is_new) known->second = list(folder);
  return known->second;
}

TreeWalk::Holds TreeWalk::list(const std::string& folder) {
  Holds holds = Holds::nothing;
  Names inner;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(root_ / folder / ".")) {
      stop_if_requested();
      progress_.advance();
      const std::string name = entry.path().filename().string();
      if (name.starts_with('.')) continue;
      if (has_video_extension(name)) {
        paths.push_back(folder + name);
        holds = Holds::videos;
      } else if (has_picture_extension(name)) {
        holds = std::max(holds, Holds::frames);
      } else if (entry.is_symlink() || entry.is_directory()) {
        inner.push_back(folder + name);
      }
    }
  } catch (const fs::filesystem_error& error) {
    spdlog::warn("cannot look for videos in {}: {}", (root_ / folder).string(), error.code().message());
  }

  // If the first subfolders all hold frames, assume that the rest do, which saves a listing for each video.
  constexpr std::size_t enough = 32;
  std::size_t of_frames = 0;
  bool only_frames = true;
  std::ranges::sort(inner);
  for (const std::string& path : inner) {
    const Holds found = only_frames && of_frames >= enough ? Holds::frames : scan(path + '/');
    if (found != Holds::nothing) holds = Holds::videos;
    if (found == Holds::videos) only_frames = false;
    if (found == Holds::frames) {
      paths.push_back(path);
      ++of_frames;
    }
  }
  return holds;
}

}  // namespace

VideoFinder::VideoFinder(fs::path root) : root_(std::move(root)) {
  for (std::string& path : walk_once(root_, [&] { return TreeWalk(root_).paths; })) {
    std::string id = caseless(video_id(path));
    paths_.emplace(std::move(id), std::move(path));
  }
}

Names VideoFinder::candidates(const std::string& listed) const {
  const std::string_view id = video_id(listed);
  Names paths;
  Names respelt;
  for (auto [entry, end] = paths_.equal_range(caseless(id)); entry != end; ++entry) {
    const std::string& path = entry->second;
    if (video_id(path) != id) {
      respelt.push_back(path);
    } else if (!times_differ(path, listed)) {
      paths.push_back(path);
    }
  }
  return paths.empty() && !is_youtube_id(id) ? respelt : paths;
}

std::optional<fs::path> VideoFinder::best_of(Names paths, const std::string& listed,
                                             const std::string& place) const {
  if (paths.empty()) return std::nullopt;
  if (paths.size() > 1) {
    const auto fit = [&](const std::string& path) { return fit_of(path, listed); };
    const auto best = fit(*std::ranges::max_element(paths, {}, fit));
    std::erase_if(paths, [&](const std::string& path) { return fit(path) != best; });
    std::ranges::sort(paths);
  }
  for (std::size_t i = 1; i < paths.size(); ++i) {
    if (std::error_code ignored; fs::equivalent(root_ / paths[0], root_ / paths[i], ignored)) continue;
    fail<InputError>("{}: '{}' could be {} or {}, in {}; set videos to a folder that holds only one of them",
                     place, listed, paths[0], paths[i], root_.string());
  }
  const std::string id = composed(video_id(listed));
  if (const std::string& other = listed_as_.try_emplace(paths[0], id).first->second; other != id)
    fail<InputError>("{}: {} would be the video of both '{}' and '{}'; add the one that is missing", place,
                     (root_ / paths[0]).string(), other, id);
  return root_ / paths[0];
}

std::optional<fs::path> VideoFinder::search(const std::string& listed, const std::string& place) const {
  return best_of(candidates(listed), listed, place);
}

fs::path VideoFinder::find(const std::string& listed, const std::string& place) const {
  std::optional<fs::path> found = search(listed, place);
  return found ? std::move(*found) : root_ / listed;
}

fs::path VideoFinder::find_in_class(const std::string& listed, const ClassNumbers& classes,
                                    const std::string& place) const {
  const std::optional<int> own = classes.find(listed.substr(0, listed.find('/')));
  Names paths = candidates(listed);
  std::erase_if(paths, [&](const std::string& path) {
    const std::optional<int> label = classes.find(fs::path(path).parent_path().filename().string());
    return label && label != own;
  });
  return best_of(std::move(paths), listed, place).value_or(root_ / listed);
}

Names VideoFinder::ids() const {
  Names ids;
  for (const auto& [id, path] : paths_) ids.emplace_back(video_id(path));
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

}  // namespace reelmark::data
