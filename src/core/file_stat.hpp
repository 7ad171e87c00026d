#pragma once

#include <array>
#include <filesystem>
#include <vector>

namespace reelmark {

// The inodes, sizes and modification times of some files, to detect later whether they have changed.
class FileStat {
 public:
  FileStat() = default;
  explicit FileStat(const std::vector<std::filesystem::path>& files);

  // Throws InputError.
  void require_unchanged() const;

 private:
  using Facts = std::array<std::int64_t, 4>;
  static Facts facts_of(const std::filesystem::path& file);

  std::vector<std::pair<std::filesystem::path, Facts>> files_;
};

}  // namespace reelmark
