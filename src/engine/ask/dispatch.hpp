#pragma once

#include <map>

#include "core/net/chat.hpp"
#include "engine/ask/media.hpp"
#include "reelmark/dist/placement.hpp"

namespace reelmark::engine {

// How a Connection reaches the reply cache. Several threads call these at once.
struct ReplyHooks {
  // The saved reply to this request with its frames halved this many times, or null.
  std::function<const Reply*(const Request&, std::size_t halvings)> find;
  std::function<void(const Request&, const Reply&)> save;
  std::function<bool(const Request&)> was_asked;  // Whether an earlier run sent it.
};

// One rank's client for one endpoint. Threads may share it.
class Connection {
 public:
  Connection(const Endpoint& endpoint, const ReplyHooks& hooks, ChatClient::GivesUp should_stop)
      : client_(endpoint, std::move(should_stop)), hooks_(hooks) {}

  // Sends a request, with fewer frames if the server demands it, and saves the reply. Empty if the job stops.
  std::optional<Reply> ask(const Request& request, std::vector<Media> media);
  // Why this request should not be sent, or empty if it should.
  std::string outage(const Request& request) const;

 private:
  struct Readability {
    std::size_t replies = 0;  // Only requests that expect an answer count.
    std::size_t unread = 0;
    std::string failure;
  };

  void count_unread(const Request& request, const Reply& reply);

  ChatClient client_;
  const ReplyHooks& hooks_;
  mutable std::mutex mutex_;
  std::map<std::size_t, Readability> rows_;
};

struct DispatchResult {
  std::vector<std::pair<std::size_t, Reply>> replies;  // Each with its request's index.
  std::size_t videos_decoded = 0;
};

// Collective. Sends this rank's share of the requests, and saves each reply as it comes.
DispatchResult dispatch(std::span<const Request* const> requests, const ReplyHooks& hooks,
                        const Cluster& cluster);

}  // namespace reelmark::engine
