#include "engine/batch_queue.hpp"

#include "core/activity.hpp"
#include "engine/device_worker.hpp"

namespace reelmark::engine {

BatchQueue::Bucket& BatchQueue::bucket_for(const Call& call) {
  const Inputs& inputs = call.inputs;
  const auto known = std::ranges::find_if(buckets_, [&](const Bucket& bucket) {
    return bucket.modules == call.modules && bucket.shape == inputs.shape && bucket.view == inputs.view;
  });
  if (known != buckets_.end()) return *known;

  const std::size_t fitting = batch_pixel_bytes(on_gpu_) / std::max<std::size_t>(1, inputs.bytes_each());
  // A CPU gains nothing from batches that span videos, and without them its rounding never depends on timing.
  Bucket bucket{.modules = call.modules,
                .shape = inputs.shape,
                .view = inputs.view,
                .batch_size = SIZE_MAX,
                .spans_calls = on_gpu_};
  for (const Module* module : call.modules) {
    const std::size_t wanted =
        module->batch_size > 0 ? module->batch_size : std::clamp<std::size_t>(fitting, 1, 256);
    const std::size_t allowed =
        module->max_in_flight / (on_gpu_ ? DeviceWorker::on_each_gpu : static_cast<std::size_t>(capacity_));
    bucket.batch_size = std::min({bucket.batch_size, wanted, std::max<std::size_t>(1, allowed)});
    bucket.spans_calls |= module->batch_size > 0;
  }
  return buckets_.emplace_back(std::move(bucket));
}

void BatchQueue::push(const std::shared_ptr<Call>& call) {
  const std::scoped_lock lock(mutex_);
  Bucket& bucket = bucket_for(*call);
  const std::vector<int>& originals = call->inputs.originals;
  for (int i = 0; i < std::ssize(originals); ++i) {
    if (originals[i] != i) continue;
    bucket.inputs.push_back({.call = call, .index = i});
    ++call->inputs_left;
  }
  changed_.notify_all();
}

bool BatchQueue::is_full() const {
  double batches = 0;
  for (const Bucket& bucket : buckets_) batches += bucket.batches();
  return batches >= capacity_;
}

// The fullest of the buckets that should not wait for more inputs, or null.
BatchQueue::Bucket* BatchQueue::next_bucket() {
  const bool takes_any = is_closed_ || is_full();
  Bucket* next = nullptr;
  for (Bucket& bucket : buckets_) {
    if (bucket.inputs.empty() || (next != nullptr && next->batches() >= bucket.batches())) continue;
    const auto is_awaited = [](const QueuedBatch::Input& input) { return input.call->is_awaited; };
    if (takes_any || !bucket.spans_calls || bucket.batches() >= 1 ||
        std::ranges::any_of(bucket.inputs, is_awaited))
      next = &bucket;
  }
  return next;
}

std::optional<QueuedBatch> BatchQueue::pop() {
  std::unique_lock lock(mutex_);
  Bucket* bucket = nullptr;
  changed_.wait(lock, [&] { return failure_ || (bucket = next_bucket()) != nullptr || is_closed_; });
  if (failure_ || bucket == nullptr) return std::nullopt;

  QueuedBatch batch;
  while (&buckets_[batch.bucket] != bucket) ++batch.bucket;
  for (auto& inputs = bucket->inputs; !inputs.empty() && batch.inputs.size() < bucket->batch_size;
       inputs.pop_front()) {
    if (!bucket->spans_calls && !batch.inputs.empty() && inputs.front().call != batch.inputs[0].call) break;
    batch.inputs.push_back(std::move(inputs.front()));
  }
  changed_.notify_all();
  return batch;
}

void BatchQueue::wait_for_room() {
  std::unique_lock lock(mutex_);
  // The watchdog must not take a decoder that waits for the network for one that is stuck.
  while (!changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return failure_ || !is_full(); }))
    Activity::step();
  if (failure_) std::rethrow_exception(failure_);
}

void BatchQueue::throw_if_cancelled() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void BatchQueue::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void BatchQueue::cancel(std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  changed_.notify_all();
}

}  // namespace reelmark::engine
