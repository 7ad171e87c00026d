#include <fmt/format.h>

#include <deque>
#include <utility>

#include "engine/ask/dispatch.hpp"

namespace reelmark::engine {
namespace {

using Outcome = Completion::Outcome;

constexpr std::size_t min_frames = 8;
constexpr std::size_t min_replies_to_judge = 20;

// The JSON of a request's messages, in pieces that point into each message's `media` and into `texts`.
std::vector<std::string_view> body_of(const Request& request, std::span<const Media> media,
                                      std::deque<std::string>& texts) {
  std::vector<std::string_view> pieces;
  const auto add = [&](std::string text) { pieces.emplace_back(texts.emplace_back(std::move(text))); };
  add("[");
  for (std::size_t i = 0; i < media.size(); ++i) {
    const Message& message = request.messages[i];
    const std::string count =
        message.text_after_count.empty() ? "" : std::to_string(media[i].pictures.size());
    const std::string text = to_text(message.text + count + message.text_after_count);
    add(fmt::format(R"({}{{"role":"{}","content":)", i > 0 ? "," : "",
                    message.is_from_model ? "assistant" : "user"));
    if (!message.video_input) {
      add(text + '}');
      continue;
    }
    add("[");
    for (const Media::Part& picture : media[i].pictures) pieces.emplace_back(*picture);
    if (media[i].sound) pieces.emplace_back(*media[i].sound);
    add(R"({"type":"text","text":)" + text + "}]}");
  }
  add("]");
  return pieces;
}

// Halves each video's frames. Returns false if none has more than min_frames.
bool halve(std::vector<Media>& all) {
  bool is_smaller = false;
  for (Media& media : all) {
    const std::vector<Media::Part> before = std::exchange(media.pictures, {});
    for (const std::size_t index : thinned(before.size(), std::max(min_frames, before.size() / 2)))
      media.pictures.push_back(before[index]);
    is_smaller |= media.pictures.size() < before.size();
  }
  return is_smaller;
}

}  // namespace

std::optional<Reply> Connection::ask(const Request& request, std::vector<Media> media) {
  if (const std::string cause = outage(request); !cause.empty()) return Reply{.failure = cause};
  const auto complete = [&] {
    std::deque<std::string> texts;
    return client_.complete(body_of(request, media, texts), request.max_tokens);
  };
  std::size_t halvings = 0;
  Completion completion = complete();
  while (completion.outcome == Outcome::too_large && halve(media)) {
    if (const Reply* saved = hooks_.find(request, ++halvings)) return *saved;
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
  hooks_.save(request, reply);
  count_unread(request, reply);
  return reply;
}

// Stops a row whose replies cannot be read. The first replies may be unlike the rest, so the share of unread
// ones must be well over max_unread: halfway from it to 1.
void Connection::count_unread(const Request& request, const Reply& reply) {
  // A request that is sent again had a bad reply before, so counting it would bias the share.
  if (!request.expects_answer || hooks_.was_asked(request)) return;
  const bool is_unread = reply.is_unread(request);
  const std::scoped_lock lock(mutex_);
  auto& [replies, unread, failure] = rows_[request.row];
  ++replies;
  unread += is_unread ? 1 : 0;
  if (is_unread && failure.empty() && replies >= min_replies_to_judge &&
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

}  // namespace reelmark::engine
