#include "engine/ask/connection.hpp"
#include <fmt/format.h>
#include <utility>

namespace reelmark {
namespace {

using Outcome = Completion::Outcome;

constexpr std::size_t fewest_frames = 8;
constexpr std::size_t replies_of_a_trial = 20;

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
  if (const std::string cause = outage(request); !cause.empty()) return Reply{.failure = cause};
  const auto complete = [&] { return client_.complete(Body(request, media).pieces(), request.max_tokens); };
  std::size_t halvings = 0;
  Completion completion = complete();
  while (completion.outcome == Outcome::too_large && halve(media)) {
    if (const Reply* saved = keeper_.find(request, ++halvings)) return *saved;
    completion = complete();
  }
  if (completion.outcome == Outcome::abandoned) return {};

  Reply reply{.frames = media.back().pictures.size(),
              .halvings = halvings,
              .prompt_tokens = completion.prompt_tokens,
              .completion_tokens = completion.completion_tokens,
              .is_cut_short = completion.is_cut_short,
              .is_filtered = completion.is_filtered,
              .origin = {.model = completion.model}};
  if (completion.outcome != Outcome::answered) {
    reply.failure = completion.text.empty() ? "no reason was given" : completion.text;
    return reply;
  }
  reply.text = completion.text;
  open_unfinished_thoughts(request, reply);
  keeper_.save(request, reply);
  note(request, reply);
  return reply;
}

// The first replies may be unlike the rest, so they must be well over the bound to end the asking.
void Connection::note(const Request& request, const Reply& reply) {
  // A request is sent again because its reply was void, so it is no fair sample.
  if (!request.expects_answer || keeper_.was_asked(request)) return;
  const bool is_unread = reply.is_unread(request);
  const std::scoped_lock lock(mutex_);
  auto& [replies, unread, failure] = rows_[request.row];
  ++replies;
  unread += is_unread ? 1 : 0;
  if (is_unread && failure.empty() && replies >= replies_of_a_trial &&
      static_cast<double>(unread) > static_cast<double>(replies) * (1 + request.endpoint->max_unread) / 2)
    failure = fmt::format("no answer can be read in {} of the first {} replies, {}", unread, replies,
                          advice_on_unread(request, reply));
}

std::string Connection::outage(const Request& request) const {
  const std::scoped_lock lock(mutex_);
  const auto row = rows_.find(request.row);
  const std::string cause =
      row == rows_.end() || row->second.failure.empty() ? client_.outage() : row->second.failure;
  return cause.empty() ? "" : "not sent, as " + cause;
}

}  // namespace reelmark
