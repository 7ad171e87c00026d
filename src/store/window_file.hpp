#pragma once

#include "store/feature_file.hpp"

namespace reelmark::store {

constexpr const char* window_step_attribute = "window_step";

// A feature file with /windows and /offsets: see docs/results.md. Throws InputError.
class WindowFile {
 public:
  explicit WindowFile(std::filesystem::path file);

  const Names& ids() const { return ids_; }
  // The seconds from one window to the next, if the file says.
  std::optional<double> step() const { return step_; }
  Json describe() const;
  // The windows of the video ids()[video].
  Matrix read(std::size_t video) const;

 private:
  std::filesystem::path file_;
  Names ids_;
  std::vector<std::int64_t> offsets_;
  std::size_t width_ = 0;
  std::optional<double> step_;
};

// Whether an HDF5 file has /windows, and neither /features nor /steps.
bool holds_only_windows(const std::filesystem::path& file);

}  // namespace reelmark::store
