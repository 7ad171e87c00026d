#pragma once

#include <exception>
#include <stdexcept>

// Failures that are not caused by a run's input.
namespace reelmark {

// A signal has asked for a stop. This is not a runtime_error, so that handlers for a failed row do not catch
// it.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override {
    return "stopped by a signal; the work is saved, and the same command resumes it";
  }
};

// Something has gone from the cache, or was damaged there. It can be computed again.
class CacheLoss : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// After this call, SIGUSR1, SIGTERM and the first SIGINT set stop_requested() and do not end the process.
void catch_stop_signals();
bool stop_requested();
bool has_received(int signal);

// Rises whenever the process may soon be killed, so that what waits in memory should be written now. That is
// at each of those signals and at SIGCONT, which mpirun sends 0.25 s before its SIGTERM.
unsigned save_requests();

inline void stop_if_requested() {
  if (stop_requested()) throw Interrupted();
}

}  // namespace reelmark
