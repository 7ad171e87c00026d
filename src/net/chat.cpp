#include "reelmark/net/chat.hpp"
#include <random>
#include <utility>
#include "chat_reply.hpp"
#include "session.hpp"

namespace reelmark {
namespace {

constexpr double longest_backoff = 60;
constexpr double longest_retry_after = 3600;
constexpr std::size_t most_reply_bytes = 16 << 20;

// So that the requests which failed together do not return together.
double jitter() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_real_distribution(1.0, 1.5)(random);
}

}  // namespace

struct ChatClient::Server {
  std::string url;
  std::size_t in_flight = 0;
  double rests_until = 0;
  std::vector<std::shared_ptr<cpr::Session>> idle;  // With their connections.
};

struct ChatClient::Attempt : Judged {
  bool was_reached = true;
};

ChatClient::ChatClient(const Endpoint& endpoint, GivesUp gives_up)
    : endpoint_(endpoint), gives_up_(std::move(gives_up)) {
  for (const std::string& url : endpoint.urls) servers_.push_back({.url = url});
}

ChatClient::~ChatClient() = default;

ChatClient::Server& ChatClient::choose(std::span<const Server* const> tried) {
  const std::scoped_lock lock(mutex_);
  const double now = clock_.seconds();
  Server& server = *std::ranges::min_element(servers_, {}, [&](const Server& each) {
    return std::tuple(std::max(each.rests_until, now), std::ranges::count(tried, &each), each.in_flight);
  });
  ++server.in_flight;
  return server;
}

bool ChatClient::wait_until(const std::function<double()>& seconds) const {
  while (!gives_up_(false)) {
    const double left = seconds() - clock_.seconds();
    if (left <= 0) return true;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left, 0.05)));
  }
  return false;
}

ChatClient::Attempt ChatClient::send(Server& server, std::span<const std::string_view> body) {
  std::shared_ptr<cpr::Session> session;
  if (const std::scoped_lock lock(mutex_); !server.idle.empty()) {
    session = std::move(server.idle.back());
    server.idle.pop_back();
  }
  if (!session) {
    session = std::make_shared<cpr::Session>();
    configure(*session, server.url, endpoint_.key);
    session->SetRedirect(cpr::Redirect(false));
    session->SetHeader({{"Content-Type", "application/json"}});
    session->SetTimeout(static_cast<std::int32_t>(1000 * endpoint_.timeout_seconds));
  }
  std::size_t size = 0;
  for (const std::string_view piece : body) size += piece.size();
  std::string_view piece;
  session->SetReadCallback(cpr::ReadCallback(
      static_cast<cpr::cpr_off_t>(size), [&](char* buffer, std::size_t& room, std::intptr_t) {
        std::size_t filled = 0;
        while (filled < room && !(piece.empty() && body.empty())) {
          if (piece.empty()) piece = std::exchange(body, body.subspan(1)).front();
          const std::size_t copied = piece.copy(buffer + filled, room - filled);
          piece.remove_prefix(copied);
          filled += copied;
        }
        room = filled;
        return true;
      }));
  session->SetProgressCallback(cpr::ProgressCallback([this](auto, auto received, auto, auto, std::intptr_t) {
    return !gives_up_(true) && std::cmp_less(received, most_reply_bytes);
  }));
  const cpr::Response response = session->Post();
  Attempt attempt{judge(response, endpoint_),
                  response.error.code != cpr::ErrorCode::COULDNT_CONNECT &&
                      response.error.code != cpr::ErrorCode::COULDNT_RESOLVE_HOST};
  const std::scoped_lock lock(mutex_);
  if (!response.error) server.idle.push_back(std::move(session));
  return attempt;
}

Completion ChatClient::complete(std::span<const std::string_view> body) {
  static const Completion abandoned{.outcome = Completion::Outcome::abandoned};
  std::vector<const Server*> tried;
  for (;;) {
    Server& server = choose(tried);
    const auto end_of_rest = [&] {
      const std::scoped_lock lock(mutex_);
      return server.rests_until;
    };
    if (!wait_until(end_of_rest)) return abandoned;
    const Attempt attempt = send(server, body);
    tried.push_back(&server);
    const std::size_t round = (tried.size() - 1) / servers_.size();
    const double now = clock_.seconds();
    const double backoff =
        now + jitter() * std::min(longest_backoff, endpoint_.backoff_seconds * std::exp2(round));
    {
      const std::scoped_lock lock(mutex_);
      --server.in_flight;
      // These two hold for every request, and the backoff for this one alone.
      if (attempt.retry_after)
        server.rests_until =
            std::max(server.rests_until, now + std::min(*attempt.retry_after, longest_retry_after));
      if (!attempt.was_reached) server.rests_until = std::max(server.rests_until, backoff);
    }
    if (attempt.completion.outcome != Completion::Outcome::unserved) return attempt.completion;
    if (gives_up_(false)) return abandoned;
    if (tried.size() >= std::max<std::size_t>(endpoint_.attempts, servers_.size()))
      return attempt.may_be_too_large
                 ? Completion{.outcome = Completion::Outcome::too_large, .text = attempt.completion.text}
                 : attempt.completion;
    if (tried.size() % servers_.size() == 0 && !wait_until([&] { return backoff; })) return abandoned;
  }
}

}  // namespace reelmark
