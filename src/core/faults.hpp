#pragma once

#include <exception>
#include <stdexcept>

// What may befall a run through no fault of its input.
namespace reelmark {

// A signal has asked for a stop. It is no runtime_error, so that no row takes it for its own failure.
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

// From now on SIGUSR1, SIGTERM and a first SIGINT only ask for a stop.
void catch_stop_signals();
bool stop_requested();

inline void stop_if_requested() {
  if (stop_requested()) throw Interrupted();
}

}  // namespace reelmark
