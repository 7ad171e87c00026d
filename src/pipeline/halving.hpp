#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <functional>
#include <new>

namespace reelmark {

// Calls run(first, size) on the parts of `count` items, at most `limit` at a time. Where memory runs out,
// it halves `limit`, calls `recover` and tries again. If one item does not fit, that error is thrown.
inline void run_in_parts(std::size_t count, std::size_t& limit,
                         const std::function<void(std::size_t, std::size_t)>& run,
                         const std::function<void()>& recover) {
  for (std::size_t first = 0; first < count;) {
    const std::size_t size = std::min(limit, count - first);
    try {
      run(first, size);
      first += size;
      continue;
    } catch (const c10::OutOfMemoryError&) {
      if (size == 1) throw;
    } catch (const std::bad_alloc&) {
      if (size == 1) throw;
    }
    limit = size / 2;
    recover();
  }
}

}  // namespace reelmark
