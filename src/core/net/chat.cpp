#include "core/net/chat.hpp"
#include <cpr/session.h>
#include <fmt/format.h>
#include <random>
#include <utility>
#include "core/net/chat_reply.hpp"
#include "core/net/http.hpp"
#include "core/progress.hpp"

namespace reelmark {
namespace {

using Outcome = Completion::Outcome;

constexpr double max_backoff = 60;
constexpr double min_rate_limit_backoff = 0.05;
constexpr double max_health_check_seconds = 60;
constexpr int health_check_tokens = 16;
constexpr std::size_t failures_of_an_outage = 20;
constexpr double max_retry_after = 3600;
constexpr std::size_t max_reply_bytes = 16 << 20;

// Randomises the backoff, so that requests which failed together do not retry together.
double jitter() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_real_distribution(1.0, 1.5)(random);
}

}  // namespace

struct ChatClient::Server {
  std::string url;
  std::size_t in_flight = 0;
  double blocked_until = 0;
  std::vector<std::shared_ptr<cpr::Session>> idle;  // Kept so that their connections are reused.
};

ChatClient::ChatClient(const Endpoint& endpoint, GivesUp gives_up)
    : endpoint_(endpoint), gives_up_(std::move(gives_up)), optional_(endpoint.optional_parameters()) {
  for (const std::string& url : endpoint.urls) servers_.push_back({.url = url});
}

ChatClient::~ChatClient() = default;

ChatClient::Server& ChatClient::choose(std::span<const Server* const> tried) {
  const std::scoped_lock lock(mutex_);
  const double now = clock_.seconds();
  Server& server = *std::ranges::min_element(servers_, {}, [&](const Server& each) {
    return std::tuple(std::max(each.blocked_until, now), std::ranges::count(tried, &each), each.in_flight);
  });
  ++server.in_flight;
  return server;
}

bool ChatClient::wait_until(const std::function<double()>& seconds) const {
  while (!gives_up_(false) && outage().empty()) {
    const double left = seconds() - clock_.seconds();
    if (left <= 0) return true;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left, 0.05)));
  }
  return false;
}

std::string ChatClient::outage() const {
  const std::scoped_lock lock(mutex_);
  return outage_;
}

Completion ChatClient::given_up() const {
  const std::string cause = outage();
  return {.outcome = cause.empty() ? Outcome::abandoned : Outcome::unserved, .text = cause};
}

ChatResponse ChatClient::send(Server& server, Messages messages, const Json& parameters, const Json& optional,
                              double timeout) {
  Json all = parameters;
  all.update(optional);
  std::string head = to_text(all);
  head.replace(head.size() - 1, 1, R"(,"messages":)");
  std::vector<std::string_view> pieces = {head};
  pieces.insert(pieces.end(), messages.begin(), messages.end());
  pieces.emplace_back("}");
  Messages body = pieces;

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
  }
  session->SetTimeout(static_cast<std::int32_t>(1000 * timeout));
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
    return !gives_up_(true) && outage().empty() && std::cmp_less(received, max_reply_bytes);
  }));
  const cpr::Response response = session->Post();
  ChatResponse attempt = classify_response(response, endpoint_, optional);
  attempt.was_reached = response.error.code != cpr::ErrorCode::COULDNT_CONNECT &&
                        response.error.code != cpr::ErrorCode::COULDNT_RESOLVE_HOST;
  const std::scoped_lock lock(mutex_);
  if (!response.error) server.idle.push_back(std::move(session));
  return attempt;
}

bool ChatClient::passes_health_check() {
  constexpr std::array<std::string_view, 1> health_check = {R"([{"role":"user","content":"Say yes."}])"};
  Json parameters = endpoint_.parameters(health_check_tokens);
  parameters[endpoint_.reasoning ? "max_completion_tokens" : "max_tokens"] = health_check_tokens;
  return std::ranges::any_of(servers_, [&](Server& server) {
    const ChatResponse attempt = send(server, health_check, parameters, Json::object(),
                                      std::min(max_health_check_seconds, endpoint_.timeout_seconds));
    return attempt.completion.outcome != Outcome::unserved || attempt.is_rate_limit;
  });
}

void ChatClient::note(const ChatResponse& attempt, bool is_last) {
  std::unique_lock lock(mutex_);
  if (!outage_.empty()) return;
  const double now = clock_.seconds();
  const std::string& cause = attempt.completion.text;
  timeouts_in_a_row_ = attempt.is_timeout ? timeouts_in_a_row_ + 1 : 0;
  if (!attempt.is_timeout) silent_since_ = now;
  if (attempt.completion.outcome != Outcome::unserved) {
    failures_in_a_row_ = 0;
    limited_since_.reset();
    return;
  }
  if (attempt.is_rate_limit) {
    limited_since_ = limited_since_.value_or(now);
    // Wait for at least two full backoffs, so that a short timeout still outlasts a per-minute quota.
    if (now - *limited_since_ >
        std::max(endpoint_.timeout_seconds, 2 * max_backoff * endpoint_.backoff_seconds))
      outage_ = fmt::format("the rate limit has let nothing through for {:.0f} s: {}", now - *limited_since_,
                            cause);
    return;
  }
  failures_in_a_row_ += is_last && !attempt.may_be_too_large ? 1 : 0;
  const bool is_silent = timeouts_in_a_row_ > 1 && now - silent_since_ >= endpoint_.timeout_seconds;
  const std::string finding =
      is_silent ? fmt::format(
                      "the server has answered nothing for {:.0f} s; if it is only slow, raise "
                      "timeout_seconds or lower concurrency: {}",
                      now - silent_since_, cause)
                : fmt::format("{} requests in a row have failed with {}", failures_of_an_outage, cause);
  // A gateway may always time out on a few long videos, so behind one only a failed health check counts as an
  // outage.
  if (is_silent && timeouts_in_a_row_ >= failures_of_an_outage && !attempt.is_from_gateway) outage_ = finding;
  if (!outage_.empty() || is_checking_health_ || (!is_silent && failures_in_a_row_ < failures_of_an_outage))
    return;
  // Those requests may be at fault and not the server, so check with a tiny request.
  is_checking_health_ = true;
  lock.unlock();
  const bool is_up = passes_health_check();
  lock.lock();
  is_checking_health_ = false;
  // A busy server may have answered others meanwhile.
  if (!is_up && (is_silent ? silent_since_ < now : failures_in_a_row_ >= failures_of_an_outage))
    outage_ = finding;
  failures_in_a_row_ = 0;
}

Completion ChatClient::complete(Messages messages, int task_max_tokens) {
  const Json parameters = endpoint_.parameters(task_max_tokens);
  Json optional;
  {
    const std::scoped_lock lock(mutex_);
    optional = optional_;
  }
  std::vector<const Server*> tried;
  std::size_t attempts_left = std::max<std::size_t>(endpoint_.attempts, servers_.size());
  for (;;) {
    Server& server = choose(tried);
    const auto unblocked_at = [&] {
      const std::scoped_lock lock(mutex_);
      return server.blocked_until;
    };
    if (!wait_until(unblocked_at)) return given_up();
    const ChatResponse attempt = send(server, messages, parameters, optional, endpoint_.timeout_seconds);
    const double now = clock_.seconds();
    const std::size_t round = tried.size() / servers_.size();
    const double step =
        std::max(endpoint_.backoff_seconds, attempt.is_rate_limit ? min_rate_limit_backoff : 0);
    const double backoff = now + jitter() * std::min(max_backoff, step * std::exp2(round));
    {
      const std::scoped_lock lock(mutex_);
      --server.in_flight;
      // Retry-After and an unreachable server delay all requests to that server. The backoff otherwise delays
      // only this request.
      if (attempt.retry_after)
        server.blocked_until =
            std::max(server.blocked_until, now + std::min(*attempt.retry_after, max_retry_after));
      if (!attempt.was_reached) server.blocked_until = std::max(server.blocked_until, backoff);
      // Only an answer proves that those parameters were the cause.
      if (attempt.completion.outcome == Outcome::answered && optional.size() < optional_.size()) {
        optional_ = optional;
        warn_from_any_rank(fmt::format("the model {} refuses a temperature or a seed, and is asked with {}",
                                       endpoint_.name, optional.empty() ? "neither" : to_text(optional)));
      }
    }
    for (const std::string& name : attempt.refused) optional.erase(name);
    if (!attempt.refused.empty()) continue;
    tried.push_back(&server);
    const bool is_served = attempt.completion.outcome != Outcome::unserved;
    if (!is_served && gives_up_(false)) return given_up();
    // A rate limit says nothing against the request, so it uses up no attempt.
    attempts_left -= attempt.is_rate_limit ? 0 : 1;
    note(attempt, attempts_left == 0);
    if (is_served) return attempt.completion;
    if (!outage().empty()) return given_up();
    if (attempts_left == 0 && attempt.may_be_too_large)
      return {.outcome = Outcome::too_large, .text = attempt.completion.text};
    if (attempts_left == 0) return attempt.completion;
    const bool is_round_over = tried.size() % servers_.size() == 0;
    if (is_round_over || attempt.retry_after)
      warn_from_any_rank(fmt::format("the model {}: trying again in {:.1f} s after {}", endpoint_.name,
                                     std::max(backoff, unblocked_at()) - now, attempt.completion.text));
    if (is_round_over && !wait_until([&] { return backoff; })) return given_up();
  }
}

std::string listed_weights(const Endpoint& endpoint) {
  constexpr std::string_view path = "chat/completions";
  constexpr double max_seconds = 10;
  for (std::string url : endpoint.urls) {
    cpr::Session session;
    configure(session, url.replace(url.rfind(path, url.find('?')), path.size(), "models"), endpoint.key);
    session.SetRedirect(cpr::Redirect(false));
    session.SetTimeout(static_cast<std::int32_t>(1000 * std::min(max_seconds, endpoint.timeout_seconds)));
    if (const cpr::Response response = session.Get(); response.status_code == 200)
      return weights_in_list(response.text, endpoint);
  }
  return "";
}

}  // namespace reelmark
