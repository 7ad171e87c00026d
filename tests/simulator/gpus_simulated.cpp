// Takes the place of src/dist/gpus_none.cpp, as gpus_cuda.cpp does in a CUDA build.
#include <fmt/format.h>

#include "dist/cuda_stream.hpp"
#include "dist/gpus.hpp"
#include "simulator/capture.hpp"
#include "simulator/fake_decoder.hpp"
#include "simulator/memory.hpp"
#include "simulator/report.hpp"
#include "simulator/settings.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::dist {

CudaStatus cuda_status() {
  CudaStatus status{.runtime_version = 13000, .driver_version = simulator::settings().driver_version};
  if (simulator::settings().gpus == 0) status.error = "no CUDA-capable device is detected";
  if (status.driver_version < status.runtime_version)
    status.error = "CUDA driver version is insufficient for CUDA runtime version";
  return status;
}

Names visible_gpus() {
  Names gpus;
  for (int gpu = 0; gpu < simulator::settings().gpus && cuda_status().error.empty(); ++gpu)
    gpus.push_back(fmt::format("simulated{}", gpu));
  return gpus;
}

std::size_t free_gpu_memory(int gpu) {
  simulator::throw_if_broken();
  simulator::open_context(gpu);
  const std::size_t all = simulator::settings().memory_bytes;
  return all - std::min(all, simulator::used_bytes(gpu));
}

void sleep_in_waits(int gpu) { simulator::open_context(gpu); }

HardwareDecoders video_decoders(int /*gpu*/) {
  if (simulator::is_planted(simulator::Fault::no_decoder))
    throw HardwareError("the GPU has no H.264 decoder");
  const auto tamper = [](std::size_t before, AVFrame& picture) {
    if (before > 0 && simulator::is_planted(simulator::Fault::wrong_pixels)) picture.data[0][0] ^= 0x80;
  };
  HardwareDecoders sessions(2);
  for (auto& session : sessions) session = std::make_unique<simulator::FakeDecoder>(tamper);
  return sessions;
}

std::function<void()> capture_graph(const std::function<void()>& work) { return simulator::capture(work); }

cudaStream_t cuda_stream_of(c10::Stream stream) { return stream; }

}  // namespace reelmark::dist
