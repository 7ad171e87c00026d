#pragma once

#include <array>
#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "reelmark/dist/group.hpp"

namespace reelmark::dist {

// Hands out the items 0, 1, 2, ... in small leases, on demand. The root answers from a thread of its
// own, so it can compute too. No collective may be called while a queue exists.
class WorkQueue : private boost::noncopyable {
 public:
  // What a rank has done so far. It travels with the rank's requests.
  struct Tally {
    std::size_t done = 0;
    std::size_t saved = 0;  // Results that it has written.
    std::array<double, 3> stage_seconds{};
  };

  // Collective. Leases shrink from `max_lease` as the end nears, so that ranks finish together. On the
  // root, `on_change` gets the sum of all tallies whenever one arrives, and never from two threads at once.
  WorkQueue(const Group& group, std::size_t items, std::size_t max_lease,
            std::function<void(const Tally& total)> on_change = {});
  // If leave() was not called, this rank counts as failed, and the others get no more work.
  ~WorkQueue();

  // The next item of this rank's lease, or of a new one. Empty when none is left.
  std::optional<std::size_t> next_item();

  void report(const Tally& tally);
  // Sends this rank's tally now, and not with its next request. Call it only before leave().
  void send_tally();
  // Reports that this rank has finished all the items that it took.
  void leave();

  // On the root: whether any other rank has yet to leave, and the sum of all tallies.
  bool others_working() const { return others_working_ > 0; }
  Tally total() const;

 private:
  enum class Purpose : std::uint8_t { more, tally, finished, failed };

  struct Lease {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  struct Request {
    Purpose purpose = Purpose::more;
    Tally tally;
  };

  void note(int rank, const Tally& tally);
  Lease grant();
  Lease ask(Purpose purpose);
  void dispatch();

  Group group_;
  std::size_t max_lease_;
  std::function<void(const Tally&)> on_change_;
  bool left_ = false;
  std::atomic<int> others_working_;

  std::mutex asking_;  // Guards `current_`, and serialises this rank's MPI calls.
  Lease current_;

  mutable std::mutex state_;
  Lease remaining_;
  std::vector<Tally> tallies_;
  Tally total_;

  std::jthread dispatcher_;
};

}  // namespace reelmark::dist
