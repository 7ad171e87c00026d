#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include "reelmark/net/endpoint.hpp"
#include "reelmark/support/threads.hpp"

namespace reelmark {

struct Completion {
  enum class Outcome : std::uint8_t {
    answered,
    too_large,
    refused,   // For good.
    unserved,  // In all its attempts.
    abandoned
  };

  Outcome outcome = Outcome::unserved;
  std::string text;  // The reply, or else the cause. The key is never in it.
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  bool is_cut_short = false;  // By the limit on tokens.
};

// Sends requests to an endpoint's servers, and tries again where that may help. Threads may share one.
class ChatClient {
 public:
  // Whether to give up: at once if it is only waiting, or else even though a server is at work on it.
  using GivesUp = std::function<bool(bool is_in_flight)>;

  ChatClient(const Endpoint& endpoint, GivesUp gives_up);
  ChatClient(const ChatClient&) = delete;
  ChatClient& operator=(const ChatClient&) = delete;
  ~ChatClient();

  // The body is sent from its pieces, without a copy. Throws InputError for a wrong key, model or address.
  Completion complete(std::span<const std::string_view> body);

 private:
  struct Server;
  struct Attempt;

  Server& choose(std::span<const Server* const> tried);
  Attempt send(Server& server, std::span<const std::string_view> body);
  bool wait_until(const std::function<double()>& seconds) const;

  const Endpoint& endpoint_;
  GivesUp gives_up_;
  Stopwatch clock_;
  mutable std::mutex mutex_;
  std::vector<Server> servers_;
};

}  // namespace reelmark
