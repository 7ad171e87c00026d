#include "dist/gpus.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::dist {

CudaStatus cuda_status() { return {}; }

Names visible_gpus() { return {}; }

std::size_t free_gpu_memory(int gpu) { fail("this build has no CUDA, and so no GPU {}", gpu); }

void sleep_in_waits(int /*gpu*/) {}

HardwareDecoders video_decoders(int /*gpu*/) { throw HardwareError("this build has no CUDA"); }

std::function<void()> capture_graph(const std::function<void()>& /*work*/) { fail("this build has no CUDA"); }

std::string nccl_version() { return {}; }

std::unique_ptr<TensorSum> nccl_sum(const Group& /*group*/, int /*gpu*/, double /*deadline_seconds*/) {
  fail("this build has no NCCL");
}

}  // namespace reelmark::dist
