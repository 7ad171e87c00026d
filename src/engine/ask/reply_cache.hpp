#pragma once

#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "core/files.hpp"
#include "engine/ask/request.hpp"
#include "reelmark/dist/group.hpp"

namespace reelmark::engine {

// Several models may have been served under one name. Where the job gives no revision, the origins of the
// saved replies and a few probes tell them apart.

using RepliesByKey = std::unordered_map<Digest, Reply>;
// A run's requests to one model, each once.
using RequestsByKey = std::map<Digest, const Request*>;

// The saved replies of one model to some requests.
struct Revision {
  std::string name;
  RepliesByKey replies;
  // The values seen in the replies' origins.
  std::set<std::string> addresses;
  std::set<std::string> weights;
  std::set<std::string> models;

  // Of several replies to one request, this prefers one with an answer, then more frames, then the first.
  void add(const Digest& key, const Request& request, Reply reply);
  // Why the replies cannot be from the model at `present`, or empty if they can.
  std::string conflict_with(const ReplyOrigin& present) const;
  // A few requests to send again. Those with frames come first, since they tell models apart best.
  RequestsByKey probes(const RequestsByKey& requests) const;
};

// Replies on disk: a folder for each model and revision, with a JSON Lines file for each rank of each run.
class ReplyLog {
 public:
  ReplyLog(const fs::path& cache, const Endpoint& endpoint);

  // Keys are in hex. A line that is damaged, or was cut short by a kill, is skipped.
  void read(const std::function<void(const std::string& key, const Json& reply)>& take) const;
  // Flushes the line, so that a kill cannot lose it. Threads may call this at the same time.
  void add(const Digest& key, const Reply& reply);

 private:
  Json recipe_;
  fs::path folder_;
  std::mutex mutex_;
  std::ofstream file_;
};

// Decides which saved replies came from the model that an endpoint now serves. All ranks hold the same state.
class ReplyCache {
 public:
  // Collective. Sends requests, and saves nothing.
  using Probe = std::function<RepliesByKey(const RequestsByKey&)>;

  ReplyCache(const fs::path& cache, const Endpoint& endpoint);

  // Collective. The model's saved replies to these requests, and its fresh replies to any probes. Throws
  // InputError if the probes cannot tell whether the saved replies are this model's.
  RepliesByKey load(const RequestsByKey& requests, const Group& group, const Probe& probe);
  // Collective. The replies that load() is likely to return. Sends nothing.
  RepliesByKey peek(const RequestsByKey& requests, const Group& group) const;

  // Call load() first. Threads may call this at the same time.
  void save(const Digest& key, Reply reply);
  // The job's revision, or else the one that load() derived.
  const std::string& revision() const {
    return endpoint_.revision.empty() ? origin_.revision : endpoint_.revision;
  }

 private:
  bool has_stated_revision() const { return !endpoint_.revision.empty() || !endpoint_.pinned.empty(); }
  std::vector<Revision> candidates(const RequestsByKey& requests, const Group& group) const;
  std::string conflict_with(const Revision& saved, const RequestsByKey& probes, const Probe& probe,
                            std::array<RepliesByKey, 2>& rounds) const;

  const Endpoint& endpoint_;
  ReplyLog log_;
  ReplyOrigin origin_;
  bool has_listed_ = false;
  std::map<std::string, std::size_t> confirmations_;  // How many probes each revision has passed.
};

}  // namespace reelmark::engine
