#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "store/shard.hpp"
#include "video/clips.hpp"

namespace reelmark {

// Extractors that see the same view of the same videos, and so share each batch.
struct Lane {
  View view;
  std::vector<std::size_t> extractors;
  std::size_t batch_size = 1;
};

// One video on its way through one lane.
struct LaneVideo {
  std::size_t job = 0;
  std::size_t lane = 0;
  Clips clips;
  std::vector<VideoArrays> results;  // One for each of the lane's extractors.
  std::vector<int> originals;        // For each input, the first that is the same. Only those are computed.
  int inputs_left = 0;
};

struct Batch {
  struct Input {
    std::shared_ptr<LaneVideo> video;
    int index = 0;
  };

  std::size_t lane = 0;
  std::vector<Input> inputs;
};

// Turns decoded videos into batches that span them. It holds about `capacity` batches, plus at most
// one video for each decoder.
class BatchQueue {
 public:
  BatchQueue(const std::vector<Lane>& lanes, std::size_t capacity, std::size_t decoders);

  // A decoder calls this before it takes on a video, so that a rank does not hoard work.
  // False once the queue is cancelled.
  bool wait_for_room();
  void push(const std::shared_ptr<LaneVideo>& video);
  void decoder_finished();

  // Empty at the end. A batch is short only if waiting would not fill it.
  std::optional<Batch> pop();
  void cancel();

 private:
  struct Waiting {
    std::size_t batch_size;
    std::deque<Batch::Input> inputs;

    double batches() const { return static_cast<double>(inputs.size()) / static_cast<double>(batch_size); }
  };

  bool full() const;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Waiting> lanes_;
  double capacity_;
  std::size_t decoders_;
  bool cancelled_ = false;
};

}  // namespace reelmark
