#include "asking.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/progress.hpp"

namespace reelmark {

Showing showing_of(const TaskData& data, std::size_t video, const FrameChoice& frames, int short_side) {
  return {.video = video,
          .source = data.source(video),
          .identity = data.identity(video),
          .allows_damage = data.allows_damage,
          .frames = frames,
          .short_side = short_side};
}

int short_side_in(const Setting& settings, int fallback) {
  return static_cast<int>(settings.integer_or("short_side", fallback, 16, 4096));
}

std::string option_lines(const Names& options) {
  std::string lines;
  for (std::size_t i = 0; i < options.size(); ++i) lines += fmt::format("{}. {}\n", letter_of(i), options[i]);
  return lines;
}

Request item_request(const Endpoint& model, const Item& item, const Permutation& order,
                     std::optional<Showing> showing) {
  const std::string question = fmt::format(
      "\n\nQuestion: {}\n{}Reply with ONLY the option letter (or the exact short answer if no options).",
      item.question, option_lines(permuted(item.options, order)));
  Message message{.showing = std::move(showing), .text = "You are given "};
  if (message.showing) {
    message.text_after_count =
        " frame(s) sampled from a video. Answer the question based on these frames." + question;
  } else {
    message.text += "NO frames from the video. Answer the question from the text alone." + question;
  }
  return {.endpoint = &model, .messages = {std::move(message)}};
}

void Usage::add(std::span<const Reply> replies) {
  for (const Reply& reply : replies) {
    ++requests_;
    if (reply.failed() && failed_++ == 0) first_failure_ = reply.failure;
    halved_ += !reply.failed() && reply.halvings > 0 ? 1 : 0;
    cut_short_ += reply.is_cut_short ? 1 : 0;
    prompt_tokens_ += reply.prompt_tokens;
    completion_tokens_ += reply.completion_tokens;
  }
}

void Usage::require_replies() const {
  if (failed_ == requests_)
    fail("no request was answered: {}", requests_ == 0 ? "every video is bad" : first_failure_);
}

void Usage::report(const TaskData& data, Scores& scores) const {
  scores.details["usage"] = {{"requests", requests_},
                             {"failed", failed_},
                             {"halved", halved_},
                             {"cut_short", cut_short_},
                             {"prompt_tokens", prompt_tokens_},
                             {"completion_tokens", completion_tokens_}};
  const auto warn = [&](std::size_t count, const std::string& what) {
    if (count > 0)
      warn_from_any_rank(
          fmt::format("{}: {} of {} {}", data.name, count, counted(requests_, "request"), what));
  };
  warn(failed_, "failed, and a rerun will ask again; the first: " + first_failure_);
  warn(halved_,
       "had to be sent with fewer frames; to ask a larger server again, change the model's revision");
  if (4 * cut_short_ > requests_)
    warn(cut_short_, "ran into max_tokens; a model that reasons needs reasoning = true");
  if (failed_ == 0) return;
  scores.details["status"] = "partial";
  scores.details["usage"]["first_failure"] = first_failure_;
}

}  // namespace reelmark
