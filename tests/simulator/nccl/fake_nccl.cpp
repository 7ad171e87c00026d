// NCCL in its non-blocking mode, over MPI. Work goes on only while the caller polls ncclCommGetAsyncError.
#include <ATen/ATen.h>
#include <nccl.h>

#include "simulator/memory.hpp"
#include "simulator/nccl/exchange.hpp"
#include "simulator/report.hpp"
#include "simulator/settings.hpp"
#include "simulator/sticky_error.hpp"

// NOLINTBEGIN(readability-identifier-naming)

struct ncclComm {
  ncclUniqueId id;
  int ranks = 0;
  int rank = 0;
  int gpu = 0;
  ncclResult_t status = ncclInProgress;
  std::size_t sums = 0;
  std::optional<reelmark::simulator::Exchange> exchange;
  std::optional<c10::Stream> stream;  // Of the sum that is under way.
  at::Tensor output;
};

namespace sim = reelmark::simulator;

ncclResult_t ncclGetVersion(int* version) {
  *version = 0;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t status) {
  return status == ncclUnhandledCudaError ? "unhandled cuda error" : "unhandled system error";
}

const char* ncclGetLastError(ncclComm_t /*communicator*/) { return "planted by the simulator"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = sim::new_unique_id();
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  if (config->blocking != 0) sim::refuse("a blocking NCCL communicator hangs if another rank fails");
  sim::open_context(sim::current_gpu());
  auto made =
      std::make_unique<ncclComm>(ncclComm{.id = id, .ranks = ranks, .rank = rank, .gpu = sim::current_gpu()});
  // The ranks meet in a sum of nothing, so a rank that fails leaves the others waiting.
  if (sim::is_planted(sim::Fault::nccl_start)) {
    made->status = ncclSystemError;
  } else {
    made->exchange.emplace(id, ranks, rank == 0, at::zeros({0}));
  }
  *communicator = made.release();
  const auto lock = sim::lock_state();
  ++sim::live_counters().communicators;
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* status) {
  ncclComm& own = *communicator;
  if (const std::optional<at::Tensor> sum = own.exchange ? own.exchange->poll() : std::nullopt) {
    own.exchange.reset();
    own.status = ncclSuccess;
    if (own.stream) {
      std::exchange(own.output, {}).copy_(*sum);
      sim::set_held(*std::exchange(own.stream, std::nullopt), false);
    }
  }
  *status = own.status;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t /*operation*/, ncclComm_t communicator, cudaStream_t stream) {
  ncclComm& own = *communicator;
  if (own.status != ncclSuccess || own.stream)
    sim::refuse("ncclAllReduce is given a communicator that is not ready");
  if (stream.device_index() != own.gpu) sim::refuse("ncclAllReduce is given another GPU's stream");
  if (sim::is_broken()) return ncclUnhandledCudaError;

  const at::ScalarType scalar = type == ncclFloat64 ? at::kDouble : at::kFloat;
  const sim::Launch launch = sim::launch_on(stream);
  const auto values_at = [&](const void* address, sim::Use use) {
    return sim::use_address(address, count * c10::elementSize(scalar), use, launch, "ncclAllReduce")
        .view(scalar);
  };
  const at::Tensor term = values_at(input, sim::Use::read).clone();
  own.output = values_at(output, sim::Use::write);
  own.stream = stream;
  sim::set_held(stream, true);

  const bool is_first = own.sums == 0;
  const bool is_due = own.sums++ >= sim::settings().fault_after;
  if (is_first && sim::is_planted(sim::Fault::nccl_connect)) {
    own.status = ncclUnhandledCudaError;
  } else if (is_due && sim::is_planted(sim::Fault::nccl_error)) {
    own.status = ncclSystemError;
  } else if (!is_due || !sim::is_planted(sim::Fault::nccl_hang)) {
    own.exchange.emplace(own.id, own.ranks, own.rank == 0, term);
    // NCCL connects the ranks at the first sum.
    if (is_first) own.status = ncclInProgress;
  }
  const auto lock = sim::lock_state();
  ++sim::live_counters().all_reduces;
  return is_first ? ncclInProgress : ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  const std::unique_ptr<ncclComm> owner(communicator);
  if (owner->stream) sim::set_held(*owner->stream, false);
  return ncclSuccess;
}

// NOLINTEND(readability-identifier-naming)
