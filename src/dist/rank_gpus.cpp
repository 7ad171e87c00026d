#include "dist/rank_gpus.hpp"

#include <c10/core/impl/VirtualGuardImpl.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "core/host.hpp"
#include "core/log.hpp"
#include "core/thread_setup.hpp"
#include "dist/gpus.hpp"
#include "dist/watchdog.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::dist {
namespace {

std::vector<c10::Device> gpus_in_use;
std::terminate_handler earlier_terminate_handler = nullptr;

std::optional<std::string> fault_message(std::string_view text) {
  const std::string_view cause = sticky_cuda_error_in(text);
  if (cause.empty()) return std::nullopt;
  return fmt::format("a GPU of {} has failed: {}", host_name(), cause);
}

// Querying a stream reports a sticky CUDA error, and unlike synchronising it cannot hang.
std::optional<std::string> fault_of_any_gpu() {
  try {
    for (const c10::Device gpu : gpus_in_use)
      c10::impl::VirtualGuardImpl(gpu.type()).getDefaultStream(gpu).query();
    return std::nullopt;
  } catch (const c10::Error& error) {
    return fault_message(error.what_without_backtrace());
  }
}

[[noreturn]] void on_terminate() {
  if (const std::optional<std::string> fault = fault_of_any_gpu()) {
    static std::mutex first_thread_only;
    const std::scoped_lock lock(first_thread_only);
    warn_from_any_rank("ending the job, as " + *fault);
    // This thread cannot go on, but the others may still save what they have finished.
    std::raise(SIGUSR1);
    std::this_thread::sleep_for(std::chrono::seconds(3));
    abort_all_ranks(gpu_fault_exit_code);
  }
  earlier_terminate_handler();
  std::abort();
}

}  // namespace

void use_gpus(const std::vector<int>& gpus) {
  gpus_in_use.clear();
  for (const int gpu : gpus) gpus_in_use.emplace_back(c10::kCUDA, static_cast<c10::DeviceIndex>(gpu));
  if (gpus.empty()) return set_thread_setup(nullptr);
  for (const int gpu : gpus) sleep_in_waits(gpu);
  set_thread_setup([gpu = gpus_in_use[0]] { c10::impl::VirtualGuardImpl(gpu.type()).setDevice(gpu); });
  set_up_thread();
}

HardwareDecoders video_decoders_of(const Placement& placement) {
  std::vector<HardwareDecoders> each;
  try {
    if (placement.decodes_on_gpus)
      std::ranges::transform(placement.gpus, std::back_inserter(each), video_decoders);
  } catch (const HardwareError& error) {
    static std::once_flag said;
    std::call_once(said, [&] { spdlog::info("only the CPU decodes videos, since {}", error.what()); });
  }
  // The GPUs take turns, so that a few sessions are spread over all of them.
  HardwareDecoders all;
  while (std::erase_if(each, std::mem_fn(&HardwareDecoders::empty)), !each.empty()) {
    for (HardwareDecoders& sessions : each) {
      all.push_back(std::move(sessions.back()));
      sessions.pop_back();
    }
  }
  return all;
}

std::optional<std::string> gpu_fault_behind(const std::exception& error) {
  if (dynamic_cast<const GpuFault*>(&error) != nullptr) return error.what();
  const std::optional<std::string> fault = fault_message(error.what());
  return fault ? fault : fault_of_any_gpu();
}

void catch_fatal_gpu_faults() { earlier_terminate_handler = std::set_terminate(on_terminate); }

}  // namespace reelmark::dist
