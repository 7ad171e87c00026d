#pragma once

#include <functional>
#include <future>

// State that a new thread does not inherit, such as CUDA's current device.
namespace reelmark {

// After this call, `setup` runs first on each new thread of a ThreadGroup, a ReadAhead or run_async().
void set_thread_setup(std::function<void()> setup);
void set_up_thread();

// std::async on a new thread, which is set up first.
template <class Work>
auto run_async(Work work) {
  return std::async(std::launch::async, [work = std::move(work)] {
    set_up_thread();
    return work();
  });
}

}  // namespace reelmark
