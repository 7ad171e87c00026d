#pragma once

#include <c10/core/Stream.h>

#include <cstddef>
#include <cstdint>

// The part of NCCL's interface that src/dist/nccl_sum.cpp uses. fake_nccl.cpp implements it.
// NOLINTBEGIN(readability-identifier-naming)

using cudaStream_t = c10::Stream;

struct ncclComm;
using ncclComm_t = ncclComm*;

struct ncclUniqueId {
  int root_process = 0;
  int serial = 0;
};

struct ncclConfig_t {
  int blocking = 1;
};
#define NCCL_CONFIG_INITIALIZER ncclConfig_t()

enum ncclResult_t : std::uint8_t { ncclSuccess, ncclUnhandledCudaError, ncclSystemError, ncclInProgress };
enum ncclDataType_t : std::uint8_t { ncclFloat32, ncclFloat64 };
enum ncclRedOp_t : std::uint8_t { ncclSum };

ncclResult_t ncclGetVersion(int* version);
const char* ncclGetErrorString(ncclResult_t status);
const char* ncclGetLastError(ncclComm_t communicator);
ncclResult_t ncclGetUniqueId(ncclUniqueId* id);
ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config);
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* status);
ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream);
ncclResult_t ncclCommAbort(ncclComm_t communicator);

// NOLINTEND(readability-identifier-naming)
