#include "reelmark/cluster/tensor_sum.hpp"

#include <ATen/core/Tensor.h>

#include <algorithm>

#include "reelmark/cluster/gpus.hpp"

namespace reelmark {
namespace {

class MpiSum final : public TensorSum {
 public:
  explicit MpiSum(Group group) : group_(std::move(group)) {}

  std::string name() const override { return "MPI"; }

  void operator()(const at::Tensor& values) const override {
    if (group_.size() == 1) return;
    const at::Tensor host = values.cpu();
    if (host.scalar_type() == at::kDouble) {
      group_.sum(std::span(host.data_ptr<double>(), host.numel()));
    } else {
      group_.sum(std::span(host.data_ptr<float>(), host.numel()));
    }
    if (!values.is_cpu()) values.copy_(host);
  }

 private:
  Group group_;
};

}  // namespace

std::unique_ptr<TensorSum> mpi_sum(const Group& group) { return std::make_unique<MpiSum>(group); }

std::unique_ptr<TensorSum> best_sum(const Group& group, const Placement& placement) {
  const bool has_own_gpu = !placement.gpus.empty() && !placement.shares_gpu;
  const bool all_have = std::ranges::count(group.all_gather(has_own_gpu ? "own" : ""), "own") == group.size();
  return all_have && group.size() > 1 ? nccl_sum(group, placement.gpus[0]) : mpi_sum(group);
}

}  // namespace reelmark
