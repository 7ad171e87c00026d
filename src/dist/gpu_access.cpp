#include "dist/gpu_access.hpp"

#include <fmt/format.h>

namespace reelmark::dist {
namespace {

int cuda_major(int version) { return version / 1000; }
std::string cuda_text(int version) { return fmt::format("{}.{}", cuda_major(version), version % 1000 / 10); }

// CUDA stops at the first entry that is not a number or a UUID, so -1 and NoDevFiles hide every GPU.
bool names_a_gpu(std::string_view list) {
  return parse_number<unsigned>(list.substr(0, list.find(','))) || list.starts_with("GPU-") ||
         list.starts_with("MIG-");
}

}  // namespace

std::optional<std::string> gpu_allocation() {
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"}) {
    const std::string list = environment(name).value_or("");
    if (names_a_gpu(list)) return fmt::format("{}={}", name, list);
  }
  const std::string count = environment("SLURM_GPUS_ON_NODE").value_or("0");
  return count != "0" ? std::optional("SLURM_GPUS_ON_NODE=" + count) : std::nullopt;
}

// A driver runs any CUDA of its own major version.
bool driver_is_too_old(const CudaStatus& cuda) {
  return cuda.driver_version > 0 && cuda_major(cuda.driver_version) < cuda_major(cuda.runtime_version);
}

std::string why_no_gpu(const CudaStatus& cuda) {
  if (cuda.runtime_version == 0) return "this build has no CUDA; build with REELMARK_ENV=cuda";
  if (cuda.driver_version == 0) return "no NVIDIA driver is loaded (a container needs --nv or --gpus)";
  if (driver_is_too_old(cuda)) {
    return fmt::format("its driver supports CUDA {}, and this build needs CUDA {}; {}",
                       cuda_text(cuda.driver_version), cuda_major(cuda.runtime_version),
                       cuda_major(cuda.driver_version) == 12
                           ? "build with REELMARK_ENV=cuda12"
                           : "update the driver, to 525 or later for CUDA 12");
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return fmt::format("CUDA says \"{}\"{}", cuda.error,
                     visible != nullptr ? fmt::format(", with CUDA_VISIBLE_DEVICES='{}'", visible) : "");
}

}  // namespace reelmark::dist
