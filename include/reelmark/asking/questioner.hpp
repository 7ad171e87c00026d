#pragma once

#include <unordered_map>
#include "reelmark/asking/request.hpp"
#include "reelmark/cluster/placement.hpp"

namespace reelmark {

// Gets the replies to a run's requests, from the cache or from the servers. Every rank has one, and all know
// the same.
class Questioner {
 public:
  explicit Questioner(std::filesystem::path cache) : cache_(std::move(cache)) {}

  // Collective. The ranks share out what has not been asked, video by video. A request that fails is not
  // tried again in this run. Throws InputError for a wrong key or model.
  void ask(std::span<const Request> requests, const Cluster& cluster);
  // To requests that have been asked.
  std::vector<Reply> replies_to(std::span<const Request> requests) const;

  // Collective. The places of those that the cache lacks, each request once.
  std::vector<std::size_t> unanswered(std::span<const Request> requests, const Group& group);

  // The counts for `work` in the results.
  const Json& work() const { return work_; }

 private:
  void count(const char* key, std::int64_t more);

  std::filesystem::path cache_;
  std::unordered_map<Digest, Reply> replies_;
  Json work_ = Json::object();
};

}  // namespace reelmark
