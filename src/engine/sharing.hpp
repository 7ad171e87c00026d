#pragma once

#include <functional>
#include <string>

#include "dist/placement.hpp"

namespace reelmark {

// While one lives, ATen uses one thread in each of ours. Whole items side by side scale better than
// threads within one, and round the same for any count.
class OneThreadEach {
 public:
  OneThreadEach();
  OneThreadEach(const OneThreadEach&) = delete;
  OneThreadEach& operator=(const OneThreadEach&) = delete;
  ~OneThreadEach();

 private:
  int before_;
};

struct SharedWork {
  std::string activity;  // These two are for showing progress.
  std::string unit;
  std::size_t items = 0;
  std::size_t workers = 1;  // Threads of each rank. With several, ATen uses one thread in each.
};

// Collective. Calls work(item, worker) once for each item, on whichever rank is free, without gradients.
void share_out(const SharedWork& shared, const Group& group,
               const std::function<void(std::size_t item, std::size_t worker)>& work);

}  // namespace reelmark
