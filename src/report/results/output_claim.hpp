#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "core/periodic.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::report {

// Makes this process the only job that writes to an output folder, and maintains its status.json.
//
// The claim is a file lock, which ends with the process. Lustre and NFS may have no locks, or only locks
// within one host, so the owner also writes a heartbeat to the lock file every second.
class OutputClaim {
 public:
  // Throws InputError if another job is using the folder. With `renews_results`, the folder's results count
  // as stale until results_written() is called.
  OutputClaim(std::filesystem::path out, bool renews_results);

  void results_written() { has_stale_results_ = false; }

  // `state` is running, done, failed or interrupted.
  void record(std::string_view state, std::optional<int> exit_code = {}, std::string_view message = "") const;

 private:
  bool has_another_owner() const;
  void write_heartbeat();

  std::filesystem::path out_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_{nullptr, std::fclose};
  std::string host_;
  bool has_stale_results_ = false;
  std::uint64_t heartbeats_ = 0;
  std::optional<Periodic> heartbeat_timer_;
};

// A message if the last run into the folder ended without writing results.
std::optional<std::string> why_stale(const std::filesystem::path& out);

}  // namespace reelmark::report
