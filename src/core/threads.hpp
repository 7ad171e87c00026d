#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace reelmark {

// Threads whose first exception is rethrown by join().
class ThreadGroup {
 public:
  // `on_failure` should make the other threads return.
  explicit ThreadGroup(std::function<void()> on_failure) : on_failure_(std::move(on_failure)) {}

  void start(std::function<void()> work);
  // Runs `work` on the calling thread, as one of the group.
  void run(const std::function<void()>& work) noexcept;
  void wait() { threads_.clear(); }  // Does not throw.
  void join();

 private:
  std::function<void()> on_failure_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined before the rest is destroyed.
};

// Calls body(i) for every i below `count`, in no fixed order.
void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& body);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace reelmark
