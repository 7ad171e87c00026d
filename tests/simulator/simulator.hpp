#pragma once

#include <map>
#include <optional>
#include <set>

#include "reelmark/core/text.hpp"

// CUDA devices on the CPU build of LibTorch, for the programs that link `gpu_simulator`. This is what tests
// see of them.
namespace reelmark::simulator {

constexpr int max_gpus = 8;
constexpr int finding_exit_code = 70;

enum class Fault : std::uint8_t {
  none,
  cuda,                // A sticky error.
  cuda_in_destructor,  // The same, and freeing pinned memory then throws, as it may in LibTorch.
  nccl_start,
  nccl_connect,  // NCCL starts, but fails at its first sum.
  nccl_error,
  nccl_hang,
  no_decoder,
  wrong_pixels,  // From the video decoder.
  wrong_graph    // A CUDA graph leaves out its second half.
};

struct Settings {
  int gpus = 1;
  int driver_version = 13000;
  std::size_t memory_bytes = 80'000'000'000;  // Of each GPU.
  std::set<std::string> spoiled;              // Operators that give wrong results, such as "aten::addmm".
  Fault fault = Fault::none;
  std::size_t fault_after = 0;  // How many operators, or NCCL sums, succeed first.
  std::string fault_on;         // If not empty, only this operator counts.
  std::optional<int> fault_rank;
};

// From the environment at first. A test may change them while no other thread uses a GPU.
Settings& settings();

struct Counters {
  std::map<std::string, std::size_t> operators;  // Those that launch work, so not views.
  std::size_t tf32_operators = 0;
  std::size_t syncs = 0;
  std::size_t uploads = 0;
  std::size_t pageable_uploads = 0;
  std::size_t upload_bytes = 0;
  std::size_t downloads = 0;
  std::size_t communicators = 0;
  std::size_t all_reduces = 0;
  std::size_t peak_bytes = 0;  // On the fullest GPU.
  std::set<int> contexts;
};

Counters counters();

// The findings since the last call. Any that are left at exit make the program fail.
Names take_findings();

// Restores the environment's settings, zeroes the counters, and repairs the GPUs after a planted fault.
void reset();

}  // namespace reelmark::simulator
