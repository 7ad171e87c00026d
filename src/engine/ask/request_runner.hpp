#pragma once

#include <map>
#include <unordered_map>
#include "engine/ask/request.hpp"
#include "dist/placement.hpp"

namespace reelmark {

class ReplyCache;
struct ReplyKeeper;

// Gets the replies to a run's requests, from the cache or from the servers. Every rank has one, and all know
// the same.
class RequestRunner {
 public:
  explicit RequestRunner(std::filesystem::path cache) : cache_(std::move(cache)) {}

  // Collective. The ranks share out what has not been asked, video by video. A request that fails is not
  // tried again in this run. Throws InputError for a wrong key or model, or if it cannot be told whose the
  // saved replies are.
  void ask(std::span<const Request> requests, const Cluster& cluster);
  // To requests that have been asked.
  std::vector<Reply> replies_to(std::span<const Request> requests) const;
  // The job's revision, or else, once the model has been asked, a derived one.
  std::string revision_of(const Endpoint& endpoint);

  // Collective. The places of those that the cache lacks, each request once. Sends nothing.
  std::vector<std::size_t> unanswered(std::span<const Request> requests, const Group& group);

  // The counts for `work` in the results.
  const Json& work() const { return work_; }

 private:
  ReplyCache& reply_cache(const Endpoint& endpoint);
  std::unordered_map<Digest, Reply> send(std::span<const Request* const> requests, const ReplyKeeper& keeper,
                                         const Cluster& cluster);
  void count(const char* key, std::int64_t more);

  std::filesystem::path cache_;
  std::map<std::string, std::shared_ptr<ReplyCache>> reply_caches_;
  std::unordered_map<Digest, Reply> replies_;
  Json work_ = Json::object();
};

}  // namespace reelmark
