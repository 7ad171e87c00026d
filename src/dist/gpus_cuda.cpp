#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <span>

#include "dist/cuda_stream.hpp"
#include "dist/gpus.hpp"
#include "video/nvdec.hpp"

namespace reelmark::dist {
namespace {

// If CUDA refuses a capture, LibTorch 2.11 leaves it under way in its allocators. They would go on calling
// into the graph, and never free memory again.
void abandon(const std::shared_ptr<at::cuda::CUDAGraph>& graph, c10::cuda::MempoolId_t pool) {
  static auto& abandoned = *new std::vector<std::shared_ptr<at::cuda::CUDAGraph>>;
  abandoned.push_back(graph);
  C10_CUDA_CLEAR_ERROR();
  try {
    c10::cuda::CUDACachingAllocator::endAllocateToPool(c10::cuda::current_device(), pool);
  } catch (const c10::Error& error) {
    spdlog::debug("the capture had ended already: {}", error.what_without_backtrace());
  }
  c10::cuda::CUDACachingAllocator::releasePool(c10::cuda::current_device(), pool);
}

}  // namespace

CudaStatus cuda_status() {
  CudaStatus status{.runtime_version = CUDART_VERSION};
  C10_CUDA_IGNORE_ERROR(cudaDriverGetVersion(&status.driver_version));
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    status.error = cudaGetErrorString(error);
    C10_CUDA_CLEAR_ERROR();
  }
  return status;
}

Names visible_gpus() {
  Names gpus;
  if (!cuda_status().error.empty()) return gpus;  // LibTorch would print a warning of its own.
  for (int gpu = 0; gpu < c10::cuda::device_count(); ++gpu) {
    cudaDeviceProp properties{};
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, gpu));
    gpus.push_back(fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(properties.uuid.bytes)), "")));
  }
  return gpus;
}

std::size_t free_gpu_memory(int gpu) {
  const c10::cuda::CUDAGuard on_gpu(static_cast<c10::DeviceIndex>(gpu));
  // A cached block serves only one stream, so it counts as free only once it has gone back to CUDA.
  c10::cuda::CUDACachingAllocator::emptyCache();
  std::size_t available = 0;
  std::size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&available, &total));
  return available;
}

void sleep_in_waits(int gpu) {
  // A GPU that cannot be used says so at its first use.
  C10_CUDA_IGNORE_ERROR(cudaInitDevice(gpu, cudaDeviceScheduleBlockingSync, cudaInitDeviceFlagsAreValid));
}

HardwareDecoders video_decoders(int gpu) { return nvdec_sessions(gpu); }

std::function<void()> capture_graph(const std::function<void()>& work) {
  // A graph has a pool of its own, and cached blocks cannot be released to it during the capture.
  c10::cuda::CUDACachingAllocator::emptyCache();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  const c10::cuda::MempoolId_t pool = at::cuda::graph_pool_handle();
  // Other threads go on pinning memory, which the default mode would take for an error.
  graph->capture_begin(pool, cudaStreamCaptureModeThreadLocal);
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  try {
    graph->capture_end();
  } catch (const c10::Error&) {
    abandon(graph, pool);
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  return [graph] { graph->replay(); };
}

cudaStream_t cuda_stream_of(c10::Stream stream) { return c10::cuda::CUDAStream(stream).stream(); }

}  // namespace reelmark::dist
