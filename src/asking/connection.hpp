#pragma once

#include "media.hpp"
#include "reelmark/net/chat.hpp"
#include "reply_log.hpp"

namespace reelmark {

// One rank's way to one endpoint. Threads may share it.
class Connection {
 public:
  Connection(const Endpoint& endpoint, const fs::path& cache, ChatClient::GivesUp gives_up)
      : client_(endpoint, std::move(gives_up)), log_(cache, endpoint) {}

  // Sends a request, with fewer frames if it must, and saves the reply. Empty if it was given up.
  std::optional<Reply> ask(const Request& request, std::vector<Media> media);
  // Why it is no use asking any more, if so.
  std::string outage() const;

 private:
  void note(const Completion& completion, const Endpoint& endpoint);

  ChatClient client_;
  ReplyLog log_;
  mutable std::mutex mutex_;
  std::size_t failures_in_a_row_ = 0;
  std::string outage_;
};

}  // namespace reelmark
