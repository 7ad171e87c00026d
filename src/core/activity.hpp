#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <functional>
#include <string>

namespace reelmark {

// While it lives, its thread is at work on something that should end, and a watchdog can see if it moves.
class Activity {
 public:
  // `subject` names a video that is being decoded, and `key` is what it would be set aside under.
  explicit Activity(std::string subject = "", std::string key = "");
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  const std::string& subject() const { return subject_; }
  const std::string& key() const { return key_; }
  std::uint64_t number() const { return number_; }
  std::uint64_t steps() const { return steps_; }
  std::int64_t processor_nanoseconds() const;  // Of its thread.

  // The calling thread's latest with a key, or null. Safe in a signal handler.
  static const Activity* current_video();
  // The calling thread's activities have got further, or it waits for a peer that may be slow.
  static void step();
  // None of them ends during the call.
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
