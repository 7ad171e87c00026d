#include "core/activity.hpp"

#include <pthread.h>

#include <mutex>
#include <set>
#include <utility>

namespace reelmark {
namespace {

std::mutex mutex;
std::set<const Activity*> live;
std::atomic<std::uint64_t> steps_taken = 0;
thread_local Activity* innermost = nullptr;

}  // namespace

Activity::Activity(std::string subject, std::string key)
    : subject_(std::move(subject)), key_(std::move(key)), number_(++steps_taken), outer_(innermost) {
  ::pthread_getcpuclockid(::pthread_self(), &clock_);
  innermost = this;
  const std::scoped_lock lock(mutex);
  live.insert(this);
}

Activity::~Activity() {
  // Two readers of one thread may end in any order.
  Activity** link = &innermost;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
  const std::scoped_lock lock(mutex);
  live.erase(this);
}

std::int64_t Activity::processor_nanoseconds() const {
  timespec time{};
  ::clock_gettime(clock_, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

const Activity* Activity::current_video() {
  const Activity* found = innermost;
  while (found != nullptr && found->key_.empty()) found = found->outer_;
  return found;
}

void Activity::step() {
  steps_taken.fetch_add(1, std::memory_order_relaxed);
  for (Activity* each = innermost; each != nullptr; each = each->outer_)
    each->steps_.fetch_add(1, std::memory_order_relaxed);
}

void Activity::visit_all(const std::function<void(const Activity&)>& visit) {
  const std::scoped_lock lock(mutex);
  for (const Activity* each : live) visit(*each);
}

std::uint64_t all_steps() { return steps_taken; }

}  // namespace reelmark
