#include "core/faults.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark {
namespace {

std::atomic<std::uint32_t> received_signals = 0;  // A bit for each.
std::atomic<unsigned> signal_count = 0;

void note_signal(int signal) {
  received_signals |= 1U << signal;
  ++signal_count;
}

// CUDA's messages for the errors after which a process cannot use its GPU again.
constexpr std::array sticky_errors = {"an illegal memory access was encountered",
                                      "an illegal instruction was encountered",
                                      "misaligned address",
                                      "invalid program counter",
                                      "hardware stack error",
                                      "operation not supported on global/shared address space",
                                      "device-side assert triggered",
                                      "unspecified launch failure",
                                      "the launch timed out and was terminated",
                                      "uncorrectable ECC error encountered",
                                      "uncorrectable NVLink error",
                                      "Invalid access of peer GPU memory",
                                      "tensor memory not completely freed",
                                      "CUDA-capable device(s) is/are busy or unavailable",
                                      "unknown error"};

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT, SIGCONT}) {
    struct sigaction action{};
    action.sa_handler = note_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    ::sigaction(signal, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // Then a write past a size limit fails as on a full disk.
  std::signal(SIGPIPE,
              SIG_IGN);  // Ctrl-C also ends whatever reads the log, and the work must still be saved.
}

bool stop_requested() { return (received_signals & ~(1U << SIGCONT)) != 0; }

bool has_received(int signal) { return (received_signals & (1U << signal)) != 0; }

unsigned save_requests() { return signal_count; }

std::string_view sticky_cuda_error_in(std::string_view text) {
  for (const std::string prefix : {"CUDA error: ", "CUDA driver error: "}) {
    for (const char* error : sticky_errors) {
      const std::size_t begin = text.find(prefix + error);
      if (begin != std::string_view::npos) return text.substr(begin, text.find('\n', begin) - begin);
    }
  }
  return {};
}

bool is_gpu_fault(const std::exception& error) {
  return dynamic_cast<const GpuFault*>(&error) != nullptr || !sticky_cuda_error_in(error.what()).empty();
}

}  // namespace reelmark
