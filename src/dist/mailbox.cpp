#include "dist/mailbox.hpp"

#include <algorithm>
#include <list>

#include "dist/communicator.hpp"

namespace reelmark::dist {
namespace {

constexpr int mail_tag = 3;  // The work queue has the lower ones.

bool has_completed(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

}  // namespace

// A synchronous send completes only once its receiver has begun to take it. Each rank enters a barrier after
// its last send has completed, so no unseen message is left when that barrier ends.
struct Mailbox::State {
  enum class Phase : std::uint8_t { open, closing, in_barrier, past_barrier };

  // MPI uses the bytes until the request completes, so these are kept in lists.
  struct Transfer {
    int rank = 0;
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void begin_receiving() {
    while (true) {
      int waiting = 0;
      MPI_Status sender{};
      MPI_Iprobe(MPI_ANY_SOURCE, mail_tag, ranks(), &waiting, &sender);
      if (waiting == 0) return;
      int size = 0;
      MPI_Get_count(&sender, MPI_BYTE, &size);
      Transfer& transfer = incoming.emplace_back(sender.MPI_SOURCE, std::string(size, '\0'));
      MPI_Irecv(transfer.bytes.data(), size, MPI_BYTE, transfer.rank, mail_tag, ranks(), &transfer.request);
    }
  }

  MPI_Comm ranks() const { return group.communicator()->get(); }

  Group group;
  Phase phase = Phase::open;
  std::list<Transfer> outgoing;
  std::list<Transfer> incoming;
  MPI_Request barrier = MPI_REQUEST_NULL;
};

Mailbox::Mailbox(const Group& group) : state_(std::make_unique<State>(group)) { group.barrier(); }

Mailbox::~Mailbox() {
  close();
  wait_until([&] {
    receive();
    return is_closed();
  });
}

void Mailbox::send(int rank, std::string message) {
  State::Transfer& transfer = state_->outgoing.emplace_back(rank, std::move(message));
  const std::scoped_lock lock(mpi_mutex);
  MPI_Issend(transfer.bytes.data(), static_cast<int>(transfer.bytes.size()), MPI_BYTE, rank, mail_tag,
             state_->ranks(), &transfer.request);
}

bool Mailbox::awaits(int rank) const {
  return std::ranges::count(state_->outgoing, rank, &State::Transfer::rank) > 0;
}

std::vector<std::string> Mailbox::receive() {
  using enum State::Phase;
  State& state = *state_;
  if (state.phase != open) Activity::step();  // A rank that waits for a slow one is not stuck.
  const std::scoped_lock lock(mpi_mutex);
  if (state.phase != past_barrier) state.begin_receiving();
  std::vector<std::string> messages;
  state.incoming.remove_if([&](State::Transfer& transfer) {
    if (!has_completed(transfer.request)) return false;
    messages.push_back(std::move(transfer.bytes));
    return true;
  });
  state.outgoing.remove_if([](State::Transfer& transfer) { return has_completed(transfer.request); });

  if (state.phase == closing && state.outgoing.empty()) {
    MPI_Ibarrier(state.ranks(), &state.barrier);
    state.phase = in_barrier;
  }
  if (state.phase == in_barrier && has_completed(state.barrier)) state.phase = past_barrier;
  return messages;
}

void Mailbox::close() { state_->phase = std::max(state_->phase, State::Phase::closing); }

bool Mailbox::is_closed() const {
  return state_->phase == State::Phase::past_barrier && state_->incoming.empty();
}

}  // namespace reelmark::dist
