#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

namespace reelmark {

// Calls `work` on a thread of its own for as long as it lives, with a pause before each call. Time is
// best counted in these calls, since a job that was suspended makes none.
class Periodic {
 public:
  Periodic(double seconds, std::function<void()> work)
      : thread_([seconds, work = std::move(work)](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any sleeper;
          while (!sleeper.wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                   [&] { return stop.stop_requested(); }))
            work();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace reelmark
