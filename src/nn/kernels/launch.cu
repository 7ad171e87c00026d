#include <c10/cuda/CUDAStream.h>

#include "nn/kernels/bodies.hpp"

namespace reelmark::nn::gpu {
namespace {

constexpr std::uint32_t block_threads = 256;

struct DeviceWarp {
  std::uint32_t lane;

  template <class Part>
  __device__ float sum(Part part) const {
    float total = part(lane);
    for (std::uint32_t distance = warp_lanes / 2; distance > 0; distance /= 2)
      total += __shfl_xor_sync(0xFFFFFFFFU, total, distance);
    return total;
  }

  template <class Work>
  __device__ void each(Work work) const {
    work(lane);
  }
};

// The lanes of one index leave together, so a shuffle never waits for a thread that has gone.
template <class Body>
__global__ void __launch_bounds__(block_threads) run_body(Body body, std::uint32_t count) {
  const std::uint32_t index = blockIdx.x * (block_threads / Body::lanes) + threadIdx.x / Body::lanes;
  if (index < count) body(index, DeviceWarp{threadIdx.x % Body::lanes});
}

struct Launcher {
  std::uint32_t count;

  template <class Body>
  void operator()(const Body& body) const {
    constexpr std::uint32_t per_block = block_threads / Body::lanes;
    const std::uint32_t blocks = (count + per_block - 1) / per_block;
    run_body<<<blocks, block_threads, 0, c10::cuda::getCurrentCUDAStream().stream()>>>(body, count);
  }
};

}  // namespace

void launch(const AnyBody& body, std::uint32_t count) {
  std::visit(Launcher{count}, body);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace reelmark::nn::gpu
