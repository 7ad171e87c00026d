#pragma once

#include <boost/core/noncopyable.hpp>
#include <memory>
#include <string>

#include "reelmark/dist/placement.hpp"

namespace at {
class Tensor;
}

namespace reelmark::dist {

// All-reduce over a group, in place, of a contiguous fp32 or fp64 tensor.
class TensorSum : private boost::noncopyable {
 public:
  virtual ~TensorSum() = default;

  virtual std::string name() const = 0;
  virtual void operator()(const at::Tensor& values) const = 0;
};

// Takes tensors on any device, by way of the host's memory.
std::unique_ptr<TensorSum> mpi_sum(const Group& group);

// Collective. Uses NCCL if there are several ranks, each has its own GPU and NCCL starts; otherwise MPI.
std::unique_ptr<TensorSum> best_sum(const Group& group, const Placement& placement);

}  // namespace reelmark::dist
