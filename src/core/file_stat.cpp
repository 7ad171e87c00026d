#include "core/file_stat.hpp"

#include <sys/stat.h>

#include "reelmark/core/error.hpp"

namespace reelmark {

FileStat::FileStat(const std::vector<std::filesystem::path>& files) {
  for (const std::filesystem::path& file : files) files_.emplace_back(file, facts_of(file));
}

FileStat::Facts FileStat::facts_of(const std::filesystem::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {};
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

void FileStat::require_unchanged() const {
  for (const auto& [file, facts] : files_) {
    if (facts_of(file) != facts) fail<InputError>("{}: changed while it was being read", file.string());
  }
}

}  // namespace reelmark
