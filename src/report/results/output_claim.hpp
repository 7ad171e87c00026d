#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "core/periodic.hpp"

namespace reelmark {

// Makes this process the one job that writes to an output folder, and keeps its status.json.
//
// A lock does that where the file system has them, and ends with the process. Lustre and NFS may have none,
// or only within a host, so the owner also rewrites the locked file every second.
class OutputClaim {
 public:
  // Throws InputError if another job is at work there. With `renews_results`, the folder's results are stale
  // until results_written().
  OutputClaim(std::filesystem::path out, bool renews_results);

  void results_written() { has_stale_results_ = false; }

  // `state` is running, done, failed or interrupted.
  void record(std::string_view state, std::optional<int> exit_code = {}, std::string_view message = "") const;

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  bool has_another_owner() const;
  void beat();

  std::filesystem::path out_;
  std::unique_ptr<std::FILE, Close> lock_;
  std::string host_;
  bool has_stale_results_ = false;
  std::uint64_t beats_ = 0;
  std::optional<Periodic> pulse_;
};

// If the last run into a folder has written no results, a sentence that says so.
std::optional<std::string> why_stale(const std::filesystem::path& out);

}  // namespace reelmark
