#pragma once

#include <ATen/core/Tensor.h>
#include <nccl.h>

#include <map>

namespace reelmark::simulator {

// One all-reduce over MPI that never blocks, so that a rank can give it up. The root adds up the others'
// values and sends the sum back. It uses MPI_COMM_WORLD, which the program leaves alone.
class Exchange {
 public:
  // `values` is on the CPU.
  Exchange(ncclUniqueId id, int ranks, bool is_root, at::Tensor values);

  // Makes progress. Returns the sum once this rank has no more to do, and nothing until then.
  std::optional<at::Tensor> poll();

 private:
  bool receive(int process, int tag);

  ncclUniqueId id_;
  std::size_t peers_;
  bool is_root_;
  at::Tensor values_;
  std::map<int, at::Tensor> received_;  // By process, so that the order of adding is fixed.
  std::optional<at::Tensor> sum_;
};

ncclUniqueId new_unique_id();

}  // namespace reelmark::simulator
