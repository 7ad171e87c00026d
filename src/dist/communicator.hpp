#pragma once

#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <boost/core/noncopyable.hpp>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/activity.hpp"
#include "core/threads.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::dist {

class TensorSum;

// MPI takes calls from one thread at a time. A work queue and a mailbox may be in use together, so both hold
// this during each call.
inline std::mutex mpi_mutex;

// Owns an MPI communicator. MPI's own errors keep their default handler, which ends the job.
class Communicator : private boost::noncopyable {
 public:
  explicit Communicator(MPI_Comm handle) : handle_(handle) {}
  ~Communicator() { MPI_Comm_free(&handle_); }

  MPI_Comm get() const { return handle_; }

  // NCCL's communicator for the same ranks, once best_sum() has tried to make it. Null if that failed.
  std::optional<std::shared_ptr<const TensorSum>>& nccl() const { return nccl_; }

 private:
  MPI_Comm handle_;
  mutable std::optional<std::shared_ptr<const TensorSum>> nccl_;
};

// MPI's blocking calls spin, which would take a core from the decoders, so a long wait sleeps between polls.
template <class Ready>
void wait_until(Ready ready) {
  for (const Stopwatch waited; !ready();) {
    if (waited.seconds() < 0.002) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }
}

// Calls start(&request) and waits for that request.
template <class Start>
void complete(Start start) {
  MPI_Request request = MPI_REQUEST_NULL;
  {
    const std::scoped_lock lock(mpi_mutex);
    start(&request);
  }
  wait_until([&] {
    Activity::step();  // A rank that waits for a slow one is not stuck.
    const std::scoped_lock lock(mpi_mutex);
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

}  // namespace reelmark::dist
