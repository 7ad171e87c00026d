#include "dist/tensor_sum.hpp"

#include <ATen/core/Tensor.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/log.hpp"
#include "dist/communicator.hpp"
#include "dist/gpus.hpp"
#include "dist/messages.hpp"

namespace reelmark::dist {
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

// Sums through the NCCL communicator that the group keeps.
class SharedNcclSum final : public TensorSum {
 public:
  SharedNcclSum(Group group, std::shared_ptr<const TensorSum> nccl)
      : group_(std::move(group)), nccl_(std::move(nccl)) {}

  std::string name() const override { return nccl_->name(); }

  void operator()(const at::Tensor& values) const override {
    group_.barrier();  // NCCL cannot tell a rank that is slow, or has thrown, from a fault.
    (*nccl_)(values);
  }

 private:
  Group group_;
  std::shared_ptr<const TensorSum> nccl_;
};

std::shared_ptr<const TensorSum> try_nccl(const Group& group, int gpu) {
  try {
    std::shared_ptr<const TensorSum> nccl = nccl_sum(group, gpu);
    spdlog::info("{} ranks sum their gradients by NCCL", group.size());
    return nccl;
  } catch (const std::runtime_error& error) {
    if (group.is_root()) {
      warn_from_any_rank(
          fmt::format("NCCL cannot start, so {} ranks sum their gradients by MPI, which is slower: {}. Under "
                      "Slurm, ask for --gpus-per-node and not --gpus-per-task; NCCL_DEBUG=WARN tells more",
                      group.size(), error.what()));
    }
    return nullptr;
  }
}

}  // namespace

std::unique_ptr<TensorSum> mpi_sum(const Group& group) { return std::make_unique<MpiSum>(group); }

std::unique_ptr<TensorSum> best_sum(const Group& group, const Placement& placement) {
  const bool has_own_gpu = !placement.gpus.empty() && !placement.shares_gpu;
  const bool all_have = std::ranges::all_of(all_gather(group, has_own_gpu), std::identity());
  if (!all_have || group.size() == 1) return mpi_sum(group);
  // A communicator takes seconds to make, so the group keeps it, or remembers that making it failed.
  std::optional<std::shared_ptr<const TensorSum>>& nccl = group.communicator()->nccl();
  if (!nccl) nccl = try_nccl(group, placement.gpus[0]);
  return *nccl ? std::make_unique<SharedNcclSum>(group, *nccl) : mpi_sum(group);
}

}  // namespace reelmark::dist
