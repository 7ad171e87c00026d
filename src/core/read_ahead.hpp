#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/thread_setup.hpp"

namespace reelmark {

// Prefetches the items from `first` up to `end` on worker threads, at most `window` ahead of their use.
template <class Item>
class ReadAhead {
 public:
  ReadAhead(std::function<Item(std::size_t)> make, std::size_t first, std::size_t end, std::size_t window,
            std::size_t threads)
      : make_(std::move(make)), end_(end), slots_(window), started_(first), in_use_(first), wanted_(first) {
    for (std::size_t i = 0; i < threads; ++i)
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  // The next item, which is valid until the next call. Rethrows any exception from making it.
  const Item& next() {
    std::unique_lock lock(mutex_);
    in_use_ = wanted_++;
    changed_.notify_all();
    Slot& slot = slots_[in_use_ % slots_.size()];
    changed_.wait(lock, [&] { return slot.ready; });
    slot.ready = false;
    if (slot.failure) std::rethrow_exception(slot.failure);
    return slot.item;
  }

 private:
  struct Slot {
    Item item;
    std::exception_ptr failure;
    bool ready = false;
  };

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto has_room = [&] { return started_ < std::min(end_, in_use_ + slots_.size()); };
    bool is_set_up = false;
    while (changed_.wait(lock, stop, has_room) && !stop.stop_requested()) {
      const std::size_t index = started_++;
      lock.unlock();
      Slot made{.ready = true};
      try {
        if (!std::exchange(is_set_up, true)) set_up_thread();
        made.item = make_(index);
      } catch (...) {
        made.failure = std::current_exception();
      }
      lock.lock();
      slots_[index % slots_.size()] = std::move(made);
      changed_.notify_all();
    }
  }

  std::function<Item(std::size_t)> make_;
  std::size_t end_;
  std::mutex mutex_;  // Guards the slots and the counters.
  std::condition_variable_any changed_;
  std::vector<Slot> slots_;
  std::size_t started_;
  std::size_t in_use_;
  std::size_t wanted_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined before the rest is destroyed.
};

}  // namespace reelmark
