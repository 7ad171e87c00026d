#pragma once

#include <map>
#include "engine/ask/media.hpp"
#include "core/net/chat.hpp"

namespace reelmark {

// Threads call these at the same time.
struct ReplyKeeper {
  // The reply that was saved when the server made the frames be halved so often, or null.
  std::function<const Reply*(const Request&, std::size_t halvings)> find;
  std::function<void(const Request&, const Reply&)> save;
  std::function<bool(const Request&)> was_asked;  // By an earlier run.
};

// One rank's way to one endpoint. Threads may share it.
class Connection {
 public:
  Connection(const Endpoint& endpoint, const ReplyKeeper& keeper, ChatClient::GivesUp gives_up)
      : client_(endpoint, std::move(gives_up)), keeper_(keeper) {}

  // Sends a request, with fewer frames if it must, and saves the reply. Empty if it was given up.
  std::optional<Reply> ask(const Request& request, std::vector<Media> media);
  // Why it is no use sending this request, if so.
  std::string outage(const Request& request) const;

 private:
  struct Readability {
    std::size_t replies = 0;  // Of those that should hold an answer.
    std::size_t unread = 0;
    std::string failure;
  };

  void note(const Request& request, const Reply& reply);

  ChatClient client_;
  const ReplyKeeper& keeper_;
  mutable std::mutex mutex_;
  std::map<std::size_t, Readability> rows_;
};

}  // namespace reelmark
