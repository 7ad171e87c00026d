#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include <boost/core/noncopyable.hpp>
#include <condition_variable>
#include <deque>
#include <future>

#include "dist/tensor_sum.hpp"

namespace reelmark::train {

// A slice of the flat gradient, and the weights whose gradients lie in it.
struct Bucket {
  at::Tensor values;
  std::vector<at::Tensor> weights;
};

// All-reduces the buckets, always in order. As in DistributedDataParallel, another thread with its own GPU
// stream can sum all but the last while the backward pass goes on.
class GradientSum : private boost::noncopyable {
 public:
  GradientSum(std::vector<Bucket> buckets, const TensorSum& sum);
  ~GradientSum();

  // Collective. Runs `backward`, which may call overlap(), and sums what is left.
  void around(const std::function<void()>& backward);
  // Starts to sum each bucket once it is complete. No weight may get two gradients before around() returns.
  void overlap();

 private:
  class Hook;

  void arrive(std::size_t bucket);
  void sum_as_they_come();
  std::size_t join();

  std::vector<Bucket> buckets_;
  const TensorSum* sum_;
  std::optional<c10::Stream> stream_;
  std::deque<c10::Event> written_;

  std::mutex mutex_;  // Guards `awaited_` and `overlapping_`.
  std::condition_variable changed_;
  std::vector<std::size_t> awaited_;  // How many gradients each bucket still lacks.
  bool overlapping_ = false;

  std::size_t summed_ = 0;
  std::future<void> thread_;
};

}  // namespace reelmark::train
