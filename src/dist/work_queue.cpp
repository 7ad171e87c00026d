#include "dist/work_queue.hpp"

#include <algorithm>

#include "dist/communicator.hpp"

namespace reelmark::dist {
namespace {

constexpr int request_tag = 1;
constexpr int lease_tag = 2;

template <class Message>
void send_small(const Message& message, int rank, int tag, MPI_Comm ranks) {
  const std::scoped_lock lock(mpi_mutex);
  MPI_Send(&message, sizeof(message), MPI_BYTE, rank, tag, ranks);
}

}  // namespace

WorkQueue::WorkQueue(const Group& group, std::size_t items, std::size_t max_lease,
                     std::function<void(const Tally&)> on_change)
    : group_(group),
      max_lease_(max_lease),
      on_change_(std::move(on_change)),
      others_working_(group.is_root() ? group.size() - 1 : 0),
      remaining_{.begin = 0, .end = items},
      tallies_(group.size()) {
  group.barrier();
  if (others_working()) dispatcher_ = std::jthread([this] { dispatch(); });
}

WorkQueue::~WorkQueue() {
  if (!left_) ask(Purpose::failed);
}

WorkQueue::Lease WorkQueue::grant() {
  const std::size_t share = (remaining_.end - remaining_.begin) / (8 * tallies_.size());
  const std::size_t begin = remaining_.begin;
  remaining_.begin = std::min(remaining_.end, begin + std::clamp<std::size_t>(share, 1, max_lease_));
  return {.begin = begin, .end = remaining_.begin};
}

WorkQueue::Lease WorkQueue::ask(Purpose purpose) {
  std::unique_lock lock(state_);
  if (group_.is_root()) {
    if (purpose == Purpose::failed) remaining_ = {};
    return purpose == Purpose::more ? grant() : Lease{};
  }
  const Request request{.purpose = purpose, .tally = tallies_[group_.rank()]};
  lock.unlock();
  MPI_Comm ranks = group_.communicator()->get();
  Lease lease;
  send_small(request, 0, request_tag, ranks);
  complete(
      [&](MPI_Request* reply) { MPI_Irecv(&lease, sizeof(lease), MPI_BYTE, 0, lease_tag, ranks, reply); });
  return lease;
}

void WorkQueue::dispatch() {
  MPI_Comm ranks = group_.communicator()->get();
  while (others_working()) {
    MPI_Status sender{};
    Request request;
    wait_until([&] {
      const std::scoped_lock lock(mpi_mutex);
      int waiting = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, request_tag, ranks, &waiting, &sender);
      if (waiting == 0) return false;
      MPI_Recv(&request, sizeof(request), MPI_BYTE, sender.MPI_SOURCE, request_tag, ranks, MPI_STATUS_IGNORE);
      return true;
    });
    note(sender.MPI_SOURCE, request.tally);
    if (request.purpose == Purpose::tally) continue;
    const Lease lease = ask(request.purpose);
    send_small(lease, sender.MPI_SOURCE, lease_tag, ranks);
    if (request.purpose != Purpose::more) --others_working_;
  }
}

std::optional<std::size_t> WorkQueue::next_item() {
  const std::scoped_lock lock(asking_);
  if (current_.begin == current_.end) current_ = ask(Purpose::more);
  if (current_.begin == current_.end) return std::nullopt;
  return current_.begin++;
}

void WorkQueue::note(int rank, const Tally& tally) {
  const std::scoped_lock lock(state_);
  Tally& before = tallies_[rank];
  // Two threads of a rank may send their tallies in either order.
  if (tally.done < before.done || tally.saved < before.saved) return;
  total_.done += tally.done - before.done;
  total_.saved += tally.saved - before.saved;
  for (std::size_t i = 0; i < tally.stage_seconds.size(); ++i)
    total_.stage_seconds[i] += tally.stage_seconds[i] - before.stage_seconds[i];
  before = tally;
  if (group_.is_root() && on_change_) on_change_(total_);
}

void WorkQueue::report(const Tally& tally) { note(group_.rank(), tally); }

void WorkQueue::send_tally() {
  if (!group_.is_root())
    send_small(Request{.purpose = Purpose::tally, .tally = total()}, 0, request_tag,
               group_.communicator()->get());
}

void WorkQueue::leave() {
  left_ = true;
  ask(Purpose::finished);
}

WorkQueue::Tally WorkQueue::total() const {
  const std::scoped_lock lock(state_);
  return total_;
}

}  // namespace reelmark::dist
