#pragma once

#include <optional>

#include "dist/mailbox.hpp"
#include "store/feature_cache.hpp"

namespace reelmark::engine {

// Where some results of a pass are stored. All videos in a shard must have the same arrays.
using Destination = std::pair<std::filesystem::path, Names>;

// Writes the shards of one pass. If each rank wrote for each model, a sweep would make ranks x models small
// files at every save. So the ranks divide the destinations and send each other their results, and a save
// makes one file for each rank or for each destination, whichever are more.
class PassWriter : private boost::noncopyable {
 public:
  // Collective, with the same destinations on all ranks. No collective may follow while it exists, and a
  // WorkQueue beside it must be left or destroyed before finish() or the destructor.
  PassWriter(const std::set<Destination>& destinations, double save_seconds, const Group& world);
  // After a failure, it still saves what other ranks send.
  ~PassWriter();

  void add(const Destination& destination, VideoArrays video);
  // Sends, receives and writes what is due. Call it several times a second.
  void poll();
  // Writes all that this rank holds, without relying on another.
  void flush();
  // Flushes if a signal has come since the last call, and says whether one has.
  bool flush_if_requested();
  std::size_t results_written() const;
  bool shares_writing() const { return mailbox_.has_value(); }
  // Passes on this rank's last results, and writes the rest once all ranks have done so.
  void finish(const std::function<void()>& while_waiting);

 private:
  struct Buffer {
    ShardWriter videos;
    int writer = 0;  // The rank that this one sends them to.
  };

  void send(std::size_t buffer);
  void receive();
  void drain(const std::function<void()>& while_waiting);

  int rank_;
  unsigned save_requests_;
  double send_seconds_ = 0;
  std::map<Destination, std::size_t> places_;
  std::vector<Buffer> buffers_;
  std::optional<Mailbox> mailbox_;  // Only if there is something to divide.
};

}  // namespace reelmark::engine
