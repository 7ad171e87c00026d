#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "reelmark/engine/module.hpp"

namespace reelmark::engine {

// Some inputs on their way through some modules.
struct Call {
  std::vector<const Module*> modules;
  Inputs inputs;
  // Gets one entry for each module, on a worker's thread.
  std::function<void(std::vector<Outputs>)> done;
  bool is_awaited = false;  // A thread is blocked on it, so it does not wait for a full batch.

  std::vector<Outputs> outputs;
  std::atomic<int> inputs_left = 0;
};

// Inputs of calls that have the same modules, shape and view.
struct QueuedBatch {
  struct Input {
    std::shared_ptr<Call> call;
    int index = 0;
  };

  std::size_t bucket = 0;
  std::vector<Input> inputs;
};

// Groups the inputs of calls into batches. Producers wait once it holds a batch for each worker.
class BatchQueue {
 public:
  BatchQueue(std::size_t workers, bool on_gpu) : capacity_(static_cast<double>(workers)), on_gpu_(on_gpu) {}

  void push(const std::shared_ptr<Call>& call);

  // Empty once the queue is cancelled, or closed and drained. A batch is short only if waiting cannot fill
  // it.
  std::optional<QueuedBatch> pop();

  // These throw the failure that cancelled the queue.
  void wait_for_room();
  void throw_if_cancelled();

  void close();
  void cancel(std::exception_ptr failure);

 private:
  struct Bucket {
    std::vector<const Module*> modules;
    std::vector<std::int64_t> shape;
    View view;
    std::size_t batch_size = 1;
    bool spans_calls = false;
    std::deque<QueuedBatch::Input> inputs;

    double batches() const { return static_cast<double>(inputs.size()) / static_cast<double>(batch_size); }
  };

  Bucket& bucket_for(const Call& call);
  Bucket* next_bucket();
  bool is_full() const;

  double capacity_;
  bool on_gpu_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Bucket> buckets_;
  bool is_closed_ = false;
  std::exception_ptr failure_;
};

}  // namespace reelmark::engine
