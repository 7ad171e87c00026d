#pragma once

#include <functional>
#include <memory>

#include "dist/tensor_sum.hpp"
#include "reelmark/core/text.hpp"
#include "video/hardware_decoder.hpp"

// The functions that need CUDA or NCCL. The build picks gpus_cuda.cpp and nccl_sum.cpp, or gpus_none.cpp.
namespace reelmark::dist {

// A version is 1000 × major + 10 × minor, as CUDA writes it.
struct CudaStatus {
  int runtime_version = 0;  // 0 in a build without CUDA.
  int driver_version = 0;   // The newest CUDA that the driver supports, or 0 without a driver.
  std::string error;        // CUDA's reason for having no GPU.
};

CudaStatus cuda_status();

// The UUIDs of the GPUs that this process can use.
Names visible_gpus();

// The bytes that new tensors could take. It empties LibTorch's cache first, so it is too slow for a loop.
std::size_t free_gpu_memory(int gpu);

// Makes threads sleep while they wait for the GPU. They would otherwise spin on the cores that decode.
void sleep_in_waits(int gpu);

// Sessions of the GPU's video decoder. Throws HardwareError if it has none.
HardwareDecoders video_decoders(int gpu);

// Records what `work` launches on the current stream, which must not be the default one, as a CUDA graph.
// Nothing runs yet, so `work` may neither wait for the GPU nor upload. The result launches it all again on
// the same memory, on the stream that is then current.
std::function<void()> capture_graph(const std::function<void()>& work);

// Empty in a build without CUDA.
std::string nccl_version();

// Collective. Makes a communicator, or throws std::runtime_error on every rank. No two ranks may use the same
// GPU. A sum that fails or outlasts the deadline throws GpuFault, so the ranks should meet before each one.
std::unique_ptr<TensorSum> nccl_sum(const Group& group, int gpu, double deadline_seconds = 300);

}  // namespace reelmark::dist
