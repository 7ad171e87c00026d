#pragma once

#include "reelmark/asking/questioner.hpp"
#include "reelmark/datasets/question_set.hpp"
#include "reelmark/scoring/answers.hpp"
#include "reelmark/support/indices.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark {

// What the tasks share that put questions to a served model.

// The videos are opened as the requests go out, so no trial decode is needed.
inline Needs served_needs() { return {.pixels = true, .surveyed = false, .endpoint = true}; }

inline std::vector<std::size_t> every_video(const Dataset& dataset) {
  return indices_below(dataset.videos.size());
}

Showing showing_of(const TaskData& data, std::size_t video, const FrameChoice& frames, int short_side);
int short_side_in(const Setting& settings, int fallback);

// "A. text" and a line break, for each.
std::string option_lines(const Names& options);

// BenchCheck's prompt, which is the blind one without a showing.
Request item_request(const Endpoint& model, const Item& item, const Permutation& order,
                     std::optional<Showing> showing);

// What a row's requests cost, and how many failed.
class Usage {
 public:
  void add(std::span<const Reply> replies);
  std::size_t failed() const { return failed_; }
  // Throws if no request was answered.
  void require_replies() const;
  // Adds `usage`, and marks the row as partial if any request failed.
  void report(const TaskData& data, Scores& scores) const;

 private:
  std::size_t requests_ = 0;
  std::size_t failed_ = 0;
  std::size_t halved_ = 0;
  std::size_t cut_short_ = 0;
  std::int64_t prompt_tokens_ = 0;
  std::int64_t completion_tokens_ = 0;
  std::string first_failure_;
};

}  // namespace reelmark
