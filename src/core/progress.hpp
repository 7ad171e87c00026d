#pragma once

#include <memory>
#include <string>

#include "core/log.hpp"
#include "core/threads.hpp"

namespace reelmark {

struct LiveStep;

// A step that may take long. It is shown only if it does, so any step can have one, on any rank and within
// another. All calls are thread-safe and cheap, since another thread does the drawing.
class Progress {
 public:
  // A step with no `total` shows its count, and one with no `unit` only its time. The unit "bytes" is shown
  // as MB or GB. What is `done` at the start does not count towards the rate.
  explicit Progress(std::string activity, std::string unit = "", std::size_t total = 0, std::size_t done = 0);
  ~Progress();

  void advance(std::size_t more = 1);
  void update(std::size_t done);
  void update(std::size_t done, std::string_view remark);
  // Logs the count, the time and the rate, however short the step was.
  void finish();

 private:
  std::unique_ptr<LiveStep> step_;
};

// Shows the steps that are under way: each as a bar on a terminal, and all in a line now and then in a log.
// One thread calls this several times a second.
void show_progress();

}  // namespace reelmark
