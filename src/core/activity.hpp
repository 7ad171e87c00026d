#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <ctime>
#include <functional>
#include <string>

namespace reelmark {

// Marks its thread as busy for as long as it lives, so that a watchdog can detect a stall.
class Activity : boost::noncopyable {
 public:
  // When a video is being decoded, `subject` is its path and `key` is the path of its quarantine record.
  explicit Activity(std::string subject = "", std::string key = "");
  ~Activity();

  const std::string& subject() const { return subject_; }
  const std::string& key() const { return key_; }
  std::uint64_t number() const { return number_; }
  std::uint64_t steps() const { return steps_; }
  std::int64_t processor_nanoseconds() const;  // The CPU time of its thread.

  // The calling thread's newest activity that has a key, or null. Safe in a signal handler.
  static const Activity* current_video();
  // Reports that the calling thread has made progress, or is waiting for a peer that may be slow.
  static void step();
  // Visits the live activities of all threads. None can end during the call.
  static void visit_all(const std::function<void(const Activity&)>& visit);

 private:
  std::string subject_;
  std::string key_;
  std::uint64_t number_ = 0;
  clockid_t clock_{};
  std::atomic<std::uint64_t> steps_ = 0;
  Activity* outer_;
};

// How often any thread has called Activity::step().
std::uint64_t all_steps();

}  // namespace reelmark
