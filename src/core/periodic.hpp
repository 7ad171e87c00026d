#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

namespace reelmark {

// Calls `work` every `seconds` on its own thread, until it is destroyed. Counting these calls measures time
// without the periods in which the job was suspended.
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
