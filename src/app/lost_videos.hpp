#pragma once

#include <mutex>
#include <set>

#include "app/plan.hpp"

namespace reelmark {

// The videos that go bad after their trial, while tasks are reading them.
//
// A training that loses a video starts afresh without it, so a video whose file is unchanged gets a second
// try first, for which the training resumes.
class LostVideos {
 public:
  explicit LostVideos(Plan& plan) : plan_(plan) {}

  // From any rank and thread.
  void note(std::size_t demand, std::size_t video, const std::string& cause);

  // Collective. Takes the units that have just failed, on the root. Adds the lost videos to their demands'
  // failures, and returns the units to run again.
  std::vector<std::size_t> settle(std::span<const std::size_t> failed, const Group& world);

 private:
  using Causes = std::map<std::size_t, std::map<std::size_t, std::string>>;  // By demand and video.

  Causes take_notes(const Group& world);

  Plan& plan_;
  std::mutex mutex_;  // Guards the next one.
  Causes noted_;
  std::set<std::pair<std::size_t, std::size_t>> tried_;  // The demands and videos that have failed once.
};

}  // namespace reelmark
