#pragma once

#include <fstream>
#include <mutex>
#include "engine/ask/request.hpp"
#include "core/files.hpp"

namespace reelmark {

// Replies on disk: a folder for each model and revision, and in it a file of JSON lines for each rank of each
// run.
class ReplyLog {
 public:
  ReplyLog(const fs::path& cache, const Endpoint& endpoint);

  // With each key in hex. A line that a kill has torn, or that is damaged, is passed over.
  void read(const std::function<void(const std::string& key, const Json& reply)>& take) const;
  // It is with the file system when this returns. Threads may call it at the same time.
  void add(const Digest& key, const Reply& reply);

 private:
  Json recipe_;
  fs::path folder_;
  std::mutex mutex_;
  std::ofstream file_;
};

}  // namespace reelmark
