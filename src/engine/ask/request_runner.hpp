#pragma once

#include <map>
#include <unordered_map>
#include "engine/ask/request.hpp"
#include "reelmark/dist/placement.hpp"

namespace reelmark::engine {

class ReplyCache;
struct ReplyHooks;

// Gets the replies to a run's requests, from the cache or from the servers. All ranks hold the same state.
class RequestRunner {
 public:
  explicit RequestRunner(std::filesystem::path cache) : cache_(std::move(cache)) {}

  // Collective. The ranks share out the unanswered requests by video. One that fails is not retried in this
  // run. Throws InputError for a wrong API key or model, or if the saved replies' model is in doubt.
  void ask(std::span<const Request> requests, const Cluster& cluster);
  // The requests must have gone through ask().
  std::vector<Reply> replies_to(std::span<const Request> requests) const;
  // The job's revision, or else, once the model has been asked, a derived one.
  std::string revision_of(const Endpoint& endpoint);

  // Collective. The indices of the distinct requests that the cache lacks. Sends nothing.
  std::vector<std::size_t> unanswered(std::span<const Request> requests, const Group& group);

  // The counts for `work` in the results.
  const Json& work() const { return work_; }

 private:
  ReplyCache& reply_cache(const Endpoint& endpoint);
  std::unordered_map<Digest, Reply> send(std::span<const Request* const> requests, const ReplyHooks& hooks,
                                         const Cluster& cluster);
  void count(const char* key, std::int64_t more);

  std::filesystem::path cache_;
  std::map<std::string, std::shared_ptr<ReplyCache>> reply_caches_;
  std::unordered_map<Digest, Reply> replies_;
  Json work_ = Json::object();
};

}  // namespace reelmark::engine
