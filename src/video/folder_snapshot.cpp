#include "video/folder_snapshot.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <unordered_map>

#include "reelmark/core/text.hpp"

namespace reelmark::video {
namespace {

// Some file systems keep whole seconds.
constexpr std::chrono::seconds settling_time(2);

std::mutex known_folders_mutex;
std::unordered_map<std::string, std::shared_ptr<KnownFolder>> known_folders;

std::int64_t change_time_of(const struct stat& status) {
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

}  // namespace

std::string FrameSequence::name(std::size_t frame) const {
  return fmt::format("{}{:0{}}{}", prefix, first + frame * step, digits, suffix);
}

std::optional<FrameSequence> sequence_of(std::span<const std::filesystem::path> files) {
  if (files.size() < 2) return std::nullopt;
  const std::string first = files[0].filename();
  const std::string second = files[1].filename();
  // The counter is the number in which the first two names differ.
  constexpr const char* decimal = "0123456789";
  const std::string shared(first.begin(), std::ranges::mismatch(first, second).in1);
  const std::size_t begin = shared.find_last_not_of(decimal) + 1;
  const auto counter = [&](const std::string& name) {
    return name.substr(begin, name.find_first_not_of(decimal, begin) - begin);
  };
  const auto start = parse_number<std::uint64_t>(counter(first));
  const auto next = parse_number<std::uint64_t>(counter(second));
  if (!start || !next) return std::nullopt;
  FrameSequence sequence{.prefix = first.substr(0, begin),
                         .suffix = first.substr(begin + counter(first).size()),
                         .digits = counter(first).size(),
                         .first = *start,
                         .step = *next - *start,
                         .frames = files.size()};
  for (std::size_t frame = 0; frame < files.size(); ++frame) {
    if (files[frame].filename() != sequence.name(frame)) return std::nullopt;
  }
  return sequence;
}

std::optional<FolderVersion> folder_version(const std::filesystem::path& folder) {
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return FolderVersion{.inode = status.st_ino, .changed = change_time_of(status)};
}

bool FolderSnapshot::was_settled_at(std::chrono::system_clock::time_point time) const {
  const std::chrono::nanoseconds latest(std::max(version.changed, last_change));
  return latest + settling_time < time.time_since_epoch();
}

std::shared_ptr<KnownFolder> KnownFolder::find(const std::filesystem::path& folder) {
  std::unique_lock lock(known_folders_mutex);
  const auto found = known_folders.find(folder.native());
  if (found == known_folders.end()) return nullptr;
  std::shared_ptr<KnownFolder> known = found->second;
  lock.unlock();
  if (!known->has_changed_ && folder_version(folder) != known->snapshot.version) known->has_changed_ = true;
  return known->has_changed_ ? nullptr : known;
}

void KnownFolder::set(const std::filesystem::path& folder, const std::optional<FolderSnapshot>& snapshot) {
  const std::scoped_lock lock(known_folders_mutex);
  known_folders.erase(folder.native());
  if (snapshot) known_folders.emplace(folder.native(), std::make_shared<KnownFolder>(*snapshot));
}

// A link may come to lead to an older file, so no time can vouch for it.
void KnownFolder::check_frame(const std::filesystem::path& file) {
  struct stat status{};
  if (::lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      change_time_of(status) > snapshot.last_change)
    has_changed_ = true;
}

}  // namespace reelmark::video
