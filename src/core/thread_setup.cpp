#include "core/thread_setup.hpp"

#include <mutex>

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

}  // namespace reelmark
