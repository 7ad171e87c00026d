#pragma once

#include "dist/group.hpp"
#include "engine/ask/reply_log.hpp"
#include "engine/ask/revisions.hpp"

namespace reelmark {

// The model that an endpoint serves in this run, and which of the saved replies are its own. Every rank has
// one, and all know the same.
class ReplyCache {
 public:
  // Collective. Sends requests, and saves nothing.
  using Probe = std::function<RepliesByKey(const RequestsByKey&)>;

  ReplyCache(const fs::path& cache, const Endpoint& endpoint);

  // Collective. Its saved replies to these, and any that it gives while it is being recognised. Throws
  // InputError if it cannot be told whose they are.
  RepliesByKey recall(const RequestsByKey& requests, const Group& group, const Probe& probe);
  // Collective. Those that recall() is likely to give. Sends nothing.
  RepliesByKey presume(const RequestsByKey& requests, const Group& group) const;

  // After recall(). Threads may call it at the same time.
  void save(const Digest& key, Reply reply);
  // The job's, or else after recall() a derived one.
  const std::string& revision() const {
    return endpoint_.revision.empty() ? origin_.revision : endpoint_.revision;
  }

 private:
  bool is_vouched_for() const { return !endpoint_.revision.empty() || !endpoint_.pinned.empty(); }
  std::vector<Revision> candidates(const RequestsByKey& requests, const Group& group) const;
  std::string conflict_with(const Revision& saved, const RequestsByKey& probes, const Probe& probe,
                            std::array<RepliesByKey, 2>& rounds) const;

  const Endpoint& endpoint_;
  ReplyLog log_;
  Origin origin_;
  bool has_listed_ = false;
  std::map<std::string, std::size_t> confirmations_;  // How many probes each revision has passed.
};

}  // namespace reelmark
