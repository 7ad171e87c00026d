#pragma once

#include <boost/core/noncopyable.hpp>
#include <memory>
#include <string>

#include "core/threads.hpp"

namespace reelmark {

// Sends the log to stderr. Only the root rank logs, so that nothing is said once for each rank.
void start_logging(int rank);

// Logs a warning even on a rank other than the root, for something that only this rank knows.
void warn_from_any_rank(std::string_view message);

// Shows rate and time left on stderr: a bar on a terminal, and a line now and then in a log.
class Progress : boost::noncopyable {
 public:
  Progress(std::string activity, std::string unit, std::size_t total);
  ~Progress();

  void update(std::size_t done, std::string_view remark);
  void finish(std::size_t done, std::string_view remark);

 private:
  struct Bar;

  std::string activity_;
  std::string unit_;
  std::size_t total_;
  Stopwatch clock_;
  double next_show_;
  std::unique_ptr<Bar> bar_;  // Only on a terminal.
};

}  // namespace reelmark
