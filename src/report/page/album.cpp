#include "report/page/album.hpp"

#include "core/base64.hpp"
#include "core/files.hpp"

namespace reelmark::report {

Album::Album(const Leaderboard& leaderboard) {
  for (const StoredRun& run : *leaderboard.runs) {
    if (run.info.value("pictures", Json()) == false) private_run_ = run_label(run.file);
  }
}

bool Album::has(const fs::path& file) const {
  std::error_code unreadable;
  return private_run_.empty() && is_regular_file(file, unreadable);
}

std::size_t Album::add(fs::path file, std::size_t priority) {
  return places_.emplace(priority, std::pair(places_.size(), std::move(file)))->second.first;
}

Names Album::urls(std::size_t bytes) const {
  constexpr std::size_t markup_bytes = 100;  // Of the element around a URL.
  Names urls(places_.size());
  for (const auto& [priority, place] : places_) {
    const auto& [number, file] = place;
    if (bytes == 0 || !has(file)) continue;
    const std::size_t size = markup_bytes + fs::file_size(file) * 4 / 3;
    if (size > bytes) continue;
    bytes -= size;
    urls[number] = "data:image/jpeg;base64," + base64(read_bytes(file));
  }
  return urls;
}

}  // namespace reelmark::report
