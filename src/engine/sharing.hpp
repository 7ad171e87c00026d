#pragma once

#include <functional>
#include <string>

#include "reelmark/dist/placement.hpp"

namespace reelmark::engine {

// While one exists, each of our threads runs ATen's operators on itself alone. Threads that take whole items
// scale better than threads within an operator, and their rounding does not depend on how many there are.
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
  std::string activity;  // What the progress line calls the work, and one item.
  std::string unit;
  std::size_t items = 0;
  std::size_t workers = 1;  // Threads of each rank. With several, ATen uses one thread in each.
};

// Collective. Calls work(item) once for each item, on whichever rank is free, without gradients.
void share_out(const SharedWork& shared, const Group& group,
               const std::function<void(std::size_t item)>& work);

}  // namespace reelmark::engine
