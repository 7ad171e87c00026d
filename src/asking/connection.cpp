#include "connection.hpp"
#include <fmt/format.h>
#include <utility>

namespace reelmark {
namespace {

using Outcome = Completion::Outcome;

constexpr std::size_t fewest_frames = 8;
constexpr std::size_t failures_of_an_outage = 20;

// False if there is nothing to spare.
bool halve(std::vector<Media>& all) {
  bool is_smaller = false;
  for (Media& media : all) {
    const std::vector<Media::Part> before = std::exchange(media.pictures, {});
    for (const std::size_t place : thinned(before.size(), std::max(fewest_frames, before.size() / 2)))
      media.pictures.push_back(before[place]);
    is_smaller |= media.pictures.size() < before.size();
  }
  return is_smaller;
}

}  // namespace

std::optional<Reply> Connection::ask(const Request& request, std::vector<Media> media) {
  if (const std::string cause = outage(); !cause.empty()) return Reply{.failure = cause};
  std::size_t halvings = 0;
  Completion completion = client_.complete(Body(request, media).pieces());
  for (; completion.outcome == Outcome::too_large && halve(media); ++halvings)
    completion = client_.complete(Body(request, media).pieces());
  if (completion.outcome == Outcome::abandoned) return {};

  Reply reply{.frames = media.back().pictures.size(),
              .halvings = halvings,
              .prompt_tokens = completion.prompt_tokens,
              .completion_tokens = completion.completion_tokens,
              .is_cut_short = completion.is_cut_short};
  if (completion.outcome == Outcome::answered) {
    reply.text = completion.text;
    log_.add(request.key(), reply);
  } else {
    reply.failure = completion.text.empty() ? "no reason was given" : completion.text;
  }
  note(completion, *request.endpoint);
  return reply;
}

void Connection::note(const Completion& completion, const Endpoint& endpoint) {
  std::unique_lock lock(mutex_);
  failures_in_a_row_ = completion.outcome == Outcome::unserved ? failures_in_a_row_ + 1 : 0;
  if (failures_in_a_row_ < failures_of_an_outage || !outage_.empty()) return;
  failures_in_a_row_ = 0;
  lock.unlock();
  // The fault may lie in those requests, and not in the server.
  const Request greeting{.endpoint = &endpoint, .messages = {{.text = "Say yes."}}};
  if (client_.complete(Body(greeting, std::array<Media, 1>{}).pieces()).outcome != Outcome::unserved) return;
  lock.lock();
  outage_ =
      fmt::format("not sent, as {} in a row had failed with {}", failures_of_an_outage, completion.text);
}

std::string Connection::outage() const {
  const std::scoped_lock lock(mutex_);
  return outage_;
}

}  // namespace reelmark
