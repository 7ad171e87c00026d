#pragma once

#include <boost/core/noncopyable.hpp>
#include <memory>
#include <string>
#include <vector>

#include "reelmark/dist/group.hpp"

namespace reelmark::dist {

// Carries messages between any two ranks, and never makes one wait for another. One thread of each rank uses
// it. It may exist beside a WorkQueue, but no collective may be called until it is closed.
class Mailbox : private boost::noncopyable {
 public:
  // Collective, on a group of several ranks.
  explicit Mailbox(const Group& group);
  // Waits until it is closed, and drops what arrives meanwhile.
  ~Mailbox();

  // The message must be smaller than 2 GiB.
  void send(int rank, std::string message);
  // Whether that rank has yet to take a message from this one.
  bool awaits(int rank) const;
  // The messages that have arrived, in any order. Messages move only while both ranks keep calling this.
  std::vector<std::string> receive();

  // Says that this rank will send no more.
  void close();
  // Whether all ranks have called close(), and receive() has given every message for this one.
  bool is_closed() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace reelmark::dist
