#pragma once

#include <mutex>
#include <string>

#include "core/periodic.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::app {

// On the root, tells the user of a stopped job what is saved and how to go on.
//
// On Ctrl-C, mpirun stops forwarding its ranks' output, sends them SIGTERM, and kills them 0.25 s later. That
// is too soon for a batch to end, so a thread of this class then gives the notice, straight to the terminal.
class StopNotice {
 public:
  explicit StopNotice(int ranks);

  // Call it once the job has stopped.
  void give();

 private:
  void watch();

  int ranks_;
  std::mutex mutex_;  // Guards `given_`.
  std::string given_;
  bool has_answered_ = false;
  int polls_since_sigterm_ = 0;
  Periodic watcher_;
};

}  // namespace reelmark::app
