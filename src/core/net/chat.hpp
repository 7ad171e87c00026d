#pragma once

#include <boost/core/noncopyable.hpp>
#include <functional>
#include <mutex>
#include <span>
#include "core/net/endpoint.hpp"
#include "core/threads.hpp"

namespace reelmark {

struct Completion {
  enum class Outcome : std::uint8_t {
    answered,
    too_large,
    refused,   // Retrying would not help.
    unserved,  // Every attempt failed.
    abandoned
  };

  Outcome outcome = Outcome::unserved;
  std::string text;   // The reply, or else the cause. No key is ever in it.
  std::string model;  // As the server reports it.
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  bool is_cut_short = false;  // The reply reached the token limit.
  bool is_filtered = false;   // A content filter has withheld the reply, so there is no text.
};

struct ChatResponse;

// Sends requests to an endpoint's servers, and tries again where that may help. Threads may share one.
class ChatClient : boost::noncopyable {
 public:
  // Whether to abandon a request. `is_in_flight` is true if a server is already working on it.
  using GivesUp = std::function<bool(bool is_in_flight)>;
  // The pieces of a JSON list, which are sent without being joined.
  using Messages = std::span<const std::string_view>;

  ChatClient(const Endpoint& endpoint, GivesUp gives_up);
  ~ChatClient();

  // Throws InputError for a wrong key, model or address.
  Completion complete(Messages messages, int task_max_tokens);
  // Why the servers are considered down. Empty while they are not.
  std::string outage() const;

 private:
  struct Server;

  Server& choose(std::span<const Server* const> tried);
  ChatResponse send(Server& server, Messages messages, const Json& parameters, const Json& optional,
                    double timeout);
  void note(const ChatResponse& attempt, bool is_last);
  bool passes_health_check();
  bool wait_until(const std::function<double()>& seconds) const;
  Completion given_up() const;

  const Endpoint& endpoint_;
  GivesUp gives_up_;
  Stopwatch clock_;

  mutable std::mutex mutex_;  // Guards all members after it.
  std::vector<Server> servers_;
  Json optional_;                      // The optional parameters that the servers accept.
  std::size_t failures_in_a_row_ = 0;  // Counts requests.
  std::size_t timeouts_in_a_row_ = 0;  // Counts attempts.
  double silent_since_ = 0;
  std::optional<double> limited_since_;
  bool is_checking_health_ = false;
  std::string outage_;
};

// The weights that the servers list for the model, such as their path. Empty if they do not tell.
std::string listed_weights(const Endpoint& endpoint);

}  // namespace reelmark
