#include "core/threads.hpp"

#include <algorithm>

#include "core/thread_setup.hpp"

namespace reelmark {
namespace {

std::mutex thread_setup_mutex;
std::function<void()> thread_setup;

}  // namespace

void set_thread_setup(std::function<void()> setup) {
  const std::scoped_lock lock(thread_setup_mutex);
  thread_setup = std::move(setup);
}

void set_up_thread() {
  std::unique_lock lock(thread_setup_mutex);
  const std::function<void()> setup = thread_setup;
  lock.unlock();
  if (setup) setup();
}

void ThreadGroup::start(std::function<void()> work) {
  // Inside run(), so that a thread that cannot be started stops the others too.
  run([&] {
    threads_.emplace_back([this, work = std::move(work)] {
      run([&] {
        set_up_thread();
        work();
      });
    });
  });
}

void ThreadGroup::run(const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (...) {
    {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    on_failure_();
  }
}

void ThreadGroup::join() {
  wait();
  if (failure_) std::rethrow_exception(failure_);
}

void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) body(i);
  };
  ThreadGroup group([&] { next = count; });
  for (std::size_t started = 1; started < std::min(threads, count); ++started) group.start(work);
  group.run(work);
  group.join();
}

}  // namespace reelmark
