#include "tasks/questions/asking.hpp"

#include "core/log.hpp"

namespace reelmark::tasks {

VideoInput video_input_of(const Graph& graph, std::size_t video, const FrameChoice& frames, int short_side) {
  return {.video = video,
          .source = graph.source(video),
          .identity = graph.identity(video),
          .allows_damage = graph.allows_damage(),
          .frames = frames,
          .short_side = short_side};
}

int read_short_side(const Options& options, int fallback) {
  return options.integer("short_side", fallback, {16, 4096},
                         "The short side, in pixels, of the frames that are sent to a served model.");
}

std::string option_lines(const Names& options) {
  std::string lines;
  for (std::size_t i = 0; i < options.size(); ++i) lines += fmt::format("{}. {}\n", letter_of(i), options[i]);
  return lines;
}

ChoiceReader::ChoiceReader(const Options& options, const std::string& fallback)
    : name_(options.choice("reader", fallback, answer_readers(),
                           "The rule that finds the chosen option in a reply.")),
      is_chosen_(options.has("reader")) {}

void ChoiceReader::suit(const Endpoint& model) {
  if (model.reasoning && !is_chosen_) name_ = robust_reader;
}

decltype(Request::reader) ChoiceReader::for_options(Names options) const {
  return [*this, options = std::move(options)](std::string_view reply) {
    std::optional<std::size_t> pick = read_answer(name_, reply, options);
    if (name_ != robust_reader && (marks_thoughts(reply) || (!pick && is_chosen_))) {
      // What the other readers find may be a guess among the model's thoughts.
      const std::optional<std::size_t> robust = read_answer(robust_reader, reply, options);
      pick = is_chosen_ || pick == robust ? robust : std::nullopt;
    }
    return pick ? std::string(1, letter_of(*pick)) : "";
  };
}

Request item_request(const Endpoint& model, const Item& item, const Permutation& order,
                     std::optional<VideoInput> video_input, const ChoiceReader& reader) {
  const std::string question = fmt::format(
      "\n\nQuestion: {}\n{}Reply with ONLY the option letter (or the exact short answer if no options).",
      item.question, option_lines(permuted(item.options, order)));
  Message message{.video_input = std::move(video_input), .text = "You are given "};
  if (message.video_input) {
    message.text_after_count =
        " frame(s) sampled from a video. Answer the question based on these frames." + question;
  } else {
    message.text += "NO frames from the video. Answer the question from the text alone." + question;
  }
  return {.endpoint = &model,
          .messages = {std::move(message)},
          .reader = reader.for_options(permuted(item.options, order))};
}

void Usage::add(const Request& request, const Reply& reply) {
  ++requests_;
  if (reply.failed() && failed_++ == 0) first_failure_ = reply.failure;
  // A model that reasons may run out of tokens on any request.
  const bool is_unread = request.expects_answer ? reply.is_unread(request)
                                                : request.endpoint->reasoning && reply.is_incomplete(request);
  if (is_unread && unread_++ == 0) advice_ = advice_on_unread(request, reply);
  max_unread_ = request.endpoint->max_unread;
  filtered_ += reply.is_filtered ? 1 : 0;
  halved_ += !reply.failed() && reply.halvings > 0 ? 1 : 0;
  cut_short_ += reply.is_cut_short ? 1 : 0;
  prompt_tokens_ += reply.prompt_tokens;
  completion_tokens_ += reply.completion_tokens;
}

void Usage::add(std::span<const Request> requests, std::span<const Reply> replies) {
  for (std::size_t i = 0; i < requests.size(); ++i) add(requests[i], replies[i]);
}

Usage& Usage::operator+=(const Usage& other) {
  for (const auto count : {&Usage::requests_, &Usage::failed_, &Usage::filtered_, &Usage::unread_,
                           &Usage::halved_, &Usage::cut_short_})
    this->*count += other.*count;
  prompt_tokens_ += other.prompt_tokens_;
  completion_tokens_ += other.completion_tokens_;
  if (first_failure_.empty()) first_failure_ = other.first_failure_;
  return *this;
}

void Usage::require_replies(const Graph& graph, std::string_view what) const {
  if (failed_ == requests_)
    fail("no {} was answered: {}", what, requests_ == 0 ? "every video is bad" : first_failure_);
  // One odd reply among a few shows no fault.
  const std::size_t replies = requests_ - failed_;
  if (is_over(unread_, replies, max_unread_) && (unread_ > 1 || replies == 1 || max_unread_ == 0))
    fail("no answer can be read in {} of the replies to {}, {}", unread_, counted(replies, what), advice_);
  if (is_over(failed_, requests_, graph.max_failed()))
    fail("{} of {} failed, which is over max_failed = {}; a rerun asks only those again. The first: {}",
         failed_, counted(requests_, what), graph.max_failed(), first_failure_);
}

void Usage::require_items(const Graph& graph, std::size_t lost, std::size_t listed) const {
  if (failed_ > 0 && is_over(lost, listed, graph.max_failed()))
    fail("{} of {} could not be asked, which is over max_failed = {}; the first request that failed: {}",
         lost, counted(listed, "item"), graph.max_failed(), first_failure_);
}

void Usage::report(const Graph& graph, Scores& scores) const {
  scores.details["usage"] = {{"requests", requests_},
                             {"failed", failed_},
                             {"filtered", filtered_},
                             {"unread", unread_},
                             {"halved", halved_},
                             {"cut_short", cut_short_},
                             {"prompt_tokens", prompt_tokens_},
                             {"completion_tokens", completion_tokens_}};
  const auto warn = [&](std::size_t count, const std::string& what) {
    if (count > 0)
      warn_from_any_rank(
          fmt::format("{}: {} of {} {}", graph.name(), count, counted(requests_, "request"), what));
  };
  warn(failed_, "failed, and a rerun will ask again; the first: " + first_failure_);
  warn(halved_, "had to be sent with fewer frames, and a rerun will offer them all again");
  warn(filtered_, "met a content filter, and count as wrong");
  if (failed_ == 0) return;
  scores.is_partial = true;
  scores.details["usage"]["first_failure"] = first_failure_;
}

}  // namespace reelmark::tasks
