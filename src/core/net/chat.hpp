#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include "core/net/endpoint.hpp"
#include "core/threads.hpp"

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
  std::string text;   // The reply, or else the cause. No key is ever in it.
  std::string model;  // As the server reports it.
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  bool is_cut_short = false;  // By the limit on tokens.
  bool is_filtered = false;   // A content filter has withheld the reply, so there is no text.
};

// Sends requests to an endpoint's servers, and tries again where that may help. Threads may share one.
class ChatClient {
 public:
  // Whether to give up: at once if it is only waiting, or else even though a server is at work on it.
  using GivesUp = std::function<bool(bool is_in_flight)>;
  // A JSON list in pieces, from which it is sent without a copy.
  using Messages = std::span<const std::string_view>;

  ChatClient(const Endpoint& endpoint, GivesUp gives_up);
  ChatClient(const ChatClient&) = delete;
  ChatClient& operator=(const ChatClient&) = delete;
  ~ChatClient();

  // Throws InputError for a wrong key, model or address.
  Completion complete(Messages messages, int task_max_tokens);
  // Why it is no use asking any more, if so.
  std::string outage() const;

 private:
  struct Server;
  struct Attempt;

  Server& choose(std::span<const Server* const> tried);
  Attempt send(Server& server, Messages messages, const Json& parameters, const Json& optional,
               double timeout);
  void note(const Attempt& attempt, bool is_last);
  bool answers_a_greeting();
  bool wait_until(const std::function<double()>& seconds) const;
  Completion given_up() const;

  const Endpoint& endpoint_;
  GivesUp gives_up_;
  Stopwatch clock_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::vector<Server> servers_;
  Json optional_;                      // Those of the endpoint's optional parameters that its servers take.
  std::size_t failures_in_a_row_ = 0;  // Of whole requests.
  std::size_t timeouts_in_a_row_ = 0;  // Of attempts.
  double silent_since_ = 0;
  std::optional<double> limited_since_;
  bool is_greeting_ = false;
  std::string outage_;
};

// The weights that the servers list for the model, such as their path. Empty if they do not tell.
std::string listed_weights(const Endpoint& endpoint);

}  // namespace reelmark
