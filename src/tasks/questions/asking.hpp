#pragma once

#include "core/indices.hpp"
#include "data/question_set.hpp"
#include "engine/ask/request_runner.hpp"
#include "metrics/scorers/answers.hpp"
#include "tasks/common.hpp"

namespace reelmark::tasks {

// What the tasks share that put questions to a served model.

VideoInput video_input_of(const Graph& graph, std::size_t video, const FrameChoice& frames, int short_side);
// Reads `short_side`.
int read_short_side(const Options& options, int fallback);

// "A. text" and a line break, for each.
std::string option_lines(const Names& options);

// The reader by which a row's replies are scored.
class ChoiceReader {
 public:
  explicit ChoiceReader(std::string name = robust_reader) : name_(std::move(name)) {}
  // The evaluation's `reader`, or else the benchmark's.
  ChoiceReader(const Options& options, const std::string& fallback);

  // A model that reasons needs the robust one, unless the job has chosen.
  void suit(const Endpoint& model);
  const std::string& name() const { return name_; }
  // The reader for a request with these options. If the job chose the reader, a reply that only the robust
  // one can read is not counted as unread.
  decltype(Request::reader) for_options(Names options) const;

 private:
  std::string name_;
  bool is_chosen_ = false;
};

// BenchCheck's prompt, which is the blind one without a video.
Request item_request(const Endpoint& model, const Item& item, const Permutation& order,
                     std::optional<VideoInput> video_input, const ChoiceReader& reader);

// How a row's requests fared, and what they cost.
class Usage {
 public:
  void add(const Request& request, const Reply& reply);
  void add(std::span<const Request> requests, std::span<const Reply> replies);
  Usage& operator+=(const Usage& other);

  std::size_t failed() const { return failed_; }
  // Throws if more requests have failed than max_failed allows, or more replies are unread than max_unread.
  // `what` names these requests.
  void require_replies(const Graph& graph, std::string_view what = "request") const;
  // Throws if failed requests and bad videos have together lost more items than max_failed allows.
  void require_items(const Graph& graph, std::size_t lost, std::size_t listed) const;
  // Adds `usage`, and marks the row as partial if any request failed.
  void report(const Graph& graph, Scores& scores) const;

 private:
  std::size_t requests_ = 0;
  std::size_t failed_ = 0;
  std::size_t filtered_ = 0;
  std::size_t unread_ = 0;
  std::size_t halved_ = 0;
  std::size_t cut_short_ = 0;
  std::int64_t prompt_tokens_ = 0;
  std::int64_t completion_tokens_ = 0;
  double max_unread_ = 1;
  std::string first_failure_;
  std::string advice_;  // On the first unread reply.
};

}  // namespace reelmark::tasks
