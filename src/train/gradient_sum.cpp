#include "train/gradient_sum.hpp"

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <utility>

#include "core/thread_setup.hpp"

namespace reelmark::train {

class GradientSum::Hook final : public torch::autograd::PostAccumulateGradHook {
 public:
  Hook(GradientSum& owner, std::size_t bucket) : owner_(&owner), bucket_(bucket) {}
  void operator()(const at::Tensor& /*weight*/) override { owner_->arrive(bucket_); }

 private:
  GradientSum* owner_;
  std::size_t bucket_;
};

GradientSum::GradientSum(std::vector<Bucket> buckets, const TensorSum& sum)
    : buckets_(std::move(buckets)), sum_(&sum), awaited_(buckets_.size()) {
  const c10::Device device = buckets_[0].values.device();
  if (!device.is_cpu())
    stream_ = c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, true);
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    if (stream_) written_.emplace_back(device.type());
    for (const at::Tensor& weight : buckets_[i].weights)
      torch::autograd::impl::set_post_acc_grad_hooks(weight, std::make_unique<Hook>(*this, i));
  }
}

GradientSum::~GradientSum() {
  for (const Bucket& bucket : buckets_) {
    for (const at::Tensor& weight : bucket.weights)
      torch::autograd::impl::set_post_acc_grad_hooks(weight, nullptr);
  }
}

void GradientSum::around(const std::function<void()>& backward) {
  try {
    backward();
  } catch (...) {
    join();  // If the summing thread saw another rank fail, this throws that failure instead.
    throw;
  }
  for (std::size_t i = join(); i < buckets_.size(); ++i) (*sum_)(buckets_[i].values);
}

void GradientSum::overlap() {
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < buckets_.size(); ++i) awaited_[i] = buckets_[i].weights.size();
  overlapping_ = true;
  thread_ = run_async([this] { sum_as_they_come(); });
}

void GradientSum::arrive(std::size_t bucket) {
  const std::scoped_lock lock(mutex_);
  if (!overlapping_ || --awaited_[bucket] > 0) return;
  if (stream_)
    written_[bucket].record(c10::impl::VirtualGuardImpl(stream_->device_type()).getStream(stream_->device()));
  changed_.notify_one();
}

void GradientSum::sum_as_they_come() {
  const c10::OptionalStreamGuard on_stream(stream_);
  for (; summed_ + 1 < buckets_.size(); ++summed_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !overlapping_ || awaited_[summed_] == 0; });
    if (!overlapping_) return;
    lock.unlock();
    if (stream_) written_[summed_].block(*stream_);
    (*sum_)(buckets_[summed_].values);
  }
}

// Returns how many buckets the thread has summed.
std::size_t GradientSum::join() {
  {
    const std::scoped_lock lock(mutex_);
    overlapping_ = false;
  }
  changed_.notify_one();
  if (thread_.valid()) thread_.get();
  return std::exchange(summed_, 0);
}

}  // namespace reelmark::train
