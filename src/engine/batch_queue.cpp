#include "engine/batch_queue.hpp"

#include <algorithm>

namespace reelmark {

BatchQueue::BatchQueue(const std::vector<Lane>& lanes, std::size_t capacity, std::size_t decoders)
    : capacity_(static_cast<double>(capacity)), decoders_(decoders) {
  for (const Lane& lane : lanes) lanes_.push_back({.batch_size = lane.batch_size});
}

bool BatchQueue::full() const {
  double batches = 0;
  for (const Waiting& lane : lanes_) batches += lane.batches();
  return batches >= capacity_;
}

bool BatchQueue::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return cancelled_ || !full(); });
  return !cancelled_;
}

void BatchQueue::push(const std::shared_ptr<LaneVideo>& video) {
  const std::scoped_lock lock(mutex_);
  for (int i = 0; i < std::ssize(video->originals); ++i) {
    if (video->originals[i] != i) continue;
    lanes_[video->lane].inputs.push_back({.video = video, .index = i});
    ++video->inputs_left;
  }
  changed_.notify_all();
}

void BatchQueue::decoder_finished() {
  const std::scoped_lock lock(mutex_);
  --decoders_;
  changed_.notify_all();
}

std::optional<Batch> BatchQueue::pop() {
  const auto fullest = [&] { return std::ranges::max_element(lanes_, {}, &Waiting::batches); };
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return cancelled_ || decoders_ == 0 || full() || fullest()->batches() >= 1; });
  const auto lane = fullest();
  if (cancelled_ || lane->inputs.empty()) return std::nullopt;
  Batch batch{.lane = static_cast<std::size_t>(lane - lanes_.begin())};
  for (; !lane->inputs.empty() && batch.inputs.size() < lane->batch_size; lane->inputs.pop_front()) {
    batch.inputs.push_back(std::move(lane->inputs.front()));
  }
  changed_.notify_all();
  return batch;
}

void BatchQueue::cancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

}  // namespace reelmark
