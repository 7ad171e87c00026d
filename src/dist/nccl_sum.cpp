#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <nccl.h>

#include "core/bytes.hpp"
#include "core/host.hpp"
#include "dist/communicator.hpp"
#include "dist/cuda_stream.hpp"
#include "dist/gpus.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::dist {
namespace {

void check_nccl(ncclResult_t status) {
  if (status != ncclSuccess && status != ncclInProgress)
    fail("{} ({})", ncclGetErrorString(status), ncclGetLastError(nullptr));
}

// Unlike ncclCommDestroy this needs no other rank.
struct AbortNccl {
  void operator()(ncclComm* communicator) const noexcept { ncclCommAbort(communicator); }
};

class NcclSum final : public TensorSum {
 public:
  NcclSum(const Group& group, int gpu, double deadline_seconds)
      : device_(c10::kCUDA, static_cast<c10::DeviceIndex>(gpu)), deadline_seconds_(deadline_seconds) {
    group.together([&] {
      const c10::DeviceGuard on_gpu(device_);
      start(group);
      connect(group);
    });
  }

  std::string name() const override { return "NCCL"; }

  void operator()(const at::Tensor& values) const override {
    const c10::DeviceGuard on_gpu(device_);
    try {
      if (!communicator_) fail("an earlier sum has failed");
      launch(values);
      const Stopwatch waited;
      wait_until([&] { return has_finished(waited); });
    } catch (const std::runtime_error& error) {
      communicator_.reset();  // Its kernel would block the stream for ever.
      fail<GpuFault>("NCCL has failed on {}: {}", host_name(), error.what());
    }
  }

 private:
  void start(const Group& group) {
    std::vector<ncclUniqueId> id(1);
    if (group.is_root()) check_nccl(ncclGetUniqueId(id.data()));
    id = values_from<ncclUniqueId>(group.broadcast_bytes(std::string(bytes_of(id))));
    ncclComm_t created = nullptr;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;  // A blocking call would wait for ever for a rank that has failed.
    const ncclResult_t status = ncclCommInitRankConfig(&created, group.size(), id[0], group.rank(), &config);
    communicator_.reset(created);
    check_nccl(status);
    wait_together(group);
  }

  // NCCL connects the GPUs only at the first sum, so that is where it finds that it cannot reach one.
  void connect(const Group& group) {
    trial_ = at::ones({1}, device_);
    launch(trial_);
    wait_together(group);
    if (const auto sum = trial_.item<int>(); sum != group.size())
      fail("a trial sum gave {}, not {}", sum, group.size());
  }

  // The ranks poll in step, so one that fails stops the others at once and not at the deadline.
  void wait_together(const Group& group) const {
    const Stopwatch waited;
    wait_until([&] {
      double waiting = has_finished(waited) ? 0 : 1;
      group.sum(std::span(&waiting, 1));
      return waiting == 0;
    });
  }

  c10::Stream stream() const { return c10::impl::VirtualGuardImpl(device_.type()).getStream(device_); }

  void launch(const at::Tensor& values) const {
    check_nccl(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(),
                             values.scalar_type() == at::kDouble ? ncclFloat64 : ncclFloat32, ncclSum,
                             communicator_.get(), cuda_stream_of(stream())));
  }

  // NCCL queues its kernel only after its work on the host is done, so check the host's part first.
  bool has_finished(const Stopwatch& waited) const {
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(communicator_.get(), &status));
    check_nccl(status);
    if (status == ncclSuccess && stream().query()) return true;
    if (waited.seconds() > deadline_seconds_) fail("no answer within {} s", deadline_seconds_);
    return false;
  }

  c10::Device device_;
  double deadline_seconds_;
  at::Tensor trial_;  // It must outlive the communicator, whose kernel may still be using it.
  mutable std::unique_ptr<ncclComm, AbortNccl> communicator_;
};

}  // namespace

std::string nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version));
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

std::unique_ptr<TensorSum> nccl_sum(const Group& group, int gpu, double deadline_seconds) {
  return std::make_unique<NcclSum>(group, gpu, deadline_seconds);
}

}  // namespace reelmark::dist
