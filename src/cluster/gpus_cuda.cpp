#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <fmt/ranges.h>
#include <nccl.h>

#include "communicator.hpp"
#include "reelmark/cluster/gpus.hpp"
#include "reelmark/support/bytes.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

// The ranks have just met in a barrier, so only a fault makes a call this slow.
constexpr double deadline_seconds = 300;

void check(ncclResult_t status) {
  if (status != ncclSuccess && status != ncclInProgress)
    fail("NCCL: {} ({})", ncclGetErrorString(status), ncclGetLastError(nullptr));
}

// Unlike ncclCommDestroy this needs no other rank.
struct AbortNccl {
  void operator()(ncclComm* communicator) const noexcept { ncclCommAbort(communicator); }
};

class NcclSum final : public TensorSum {
 public:
  NcclSum(Group group, int gpu) : group_(std::move(group)), gpu_(static_cast<c10::DeviceIndex>(gpu)) {
    const c10::cuda::CUDAGuard on_gpu(gpu_);
    std::vector<ncclUniqueId> id(1);
    if (group_.is_root()) check(ncclGetUniqueId(id.data()));
    id = values_from<ncclUniqueId>(group_.broadcast(std::string(bytes_of(id))));
    ncclComm_t created = nullptr;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;  // A blocking call would wait for ever for a rank that has failed.
    const ncclResult_t status =
        ncclCommInitRankConfig(&created, group_.size(), id[0], group_.rank(), &config);
    communicator_.reset(created);
    check(status);
    wait_for([] { return true; });
  }

  std::string name() const override { return "NCCL"; }

  void operator()(const at::Tensor& values) const override {
    const c10::cuda::CUDAGuard on_gpu(gpu_);
    const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream(gpu_);
    group_.barrier();
    check(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(),
                        values.scalar_type() == at::kDouble ? ncclFloat64 : ncclFloat32, ncclSum,
                        communicator_.get(), stream.stream()));
    wait_for([&] { return stream.query(); });
  }

 private:
  // Until NCCL has finished its part on the host, and then until `done`.
  void wait_for(const std::function<bool()>& done) const {
    const Stopwatch waited;
    wait_until([&] {
      ncclResult_t status = ncclSuccess;
      check(ncclCommGetAsyncError(communicator_.get(), &status));
      check(status);
      if (waited.seconds() > deadline_seconds) fail("NCCL: no answer within {} s", deadline_seconds);
      return status == ncclSuccess && done();
    });
  }

  Group group_;
  c10::DeviceIndex gpu_;
  std::unique_ptr<ncclComm, AbortNccl> communicator_;
};

}  // namespace

Names visible_gpus() {
  Names gpus;
  for (int gpu = 0; gpu < c10::cuda::device_count(); ++gpu) {
    cudaDeviceProp properties{};
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, gpu));
    gpus.push_back(fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(properties.uuid.bytes)), "")));
  }
  return gpus;
}

std::string nccl_version() {
  int version = 0;
  check(ncclGetVersion(&version));
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

std::unique_ptr<TensorSum> nccl_sum(const Group& group, int gpu) {
  return std::make_unique<NcclSum>(group, gpu);
}

}  // namespace reelmark
