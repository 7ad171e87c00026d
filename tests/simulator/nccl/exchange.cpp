#include "simulator/nccl/exchange.hpp"

#include <ATen/ATen.h>

#include <list>

#include "dist/communicator.hpp"

namespace reelmark::simulator {
namespace {

struct Message {
  at::Tensor values;
  int tag = 0;
  MPI_Request request = MPI_REQUEST_NULL;
};

// MPI cannot take a message back, so those of an abandoned exchange stay here for good.
std::list<Message>& outbox() {
  static auto& all = *new std::list<Message>;
  return all;
}

void forget_delivered() {
  outbox().remove_if([](Message& message) {
    int done = 0;
    MPI_Test(&message.request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

void send_message(const at::Tensor& values, int process, int tag) {
  Message& message = outbox().emplace_back(Message{.values = values, .tag = tag});
  MPI_Isend(values.const_data_ptr(), static_cast<int>(values.nbytes()), MPI_BYTE, process, tag,
            MPI_COMM_WORLD, &message.request);
}

int term_tag(ncclUniqueId id) { return 2 * id.serial; }
int sum_tag(ncclUniqueId id) { return 2 * id.serial + 1; }

}  // namespace

Exchange::Exchange(ncclUniqueId id, int ranks, bool is_root, at::Tensor values)
    : id_(id), peers_(ranks - 1), is_root_(is_root), values_(std::move(values)) {
  if (!is_root_) send_message(values_, id_.root_process, term_tag(id_));
}

std::optional<at::Tensor> Exchange::poll() {
  forget_delivered();
  if (!is_root_) {
    if (!sum_ && receive(id_.root_process, sum_tag(id_))) sum_ = received_.at(id_.root_process);
    return sum_;
  }
  while (received_.size() < peers_) {
    if (!receive(MPI_ANY_SOURCE, term_tag(id_))) return std::nullopt;
  }
  if (!sum_) {
    sum_ = values_;
    for (const auto& [process, term] : received_) sum_ = *sum_ + term;
    for (const auto& [process, term] : received_) send_message(*sum_, process, sum_tag(id_));
  }
  return std::ranges::count(outbox(), sum_tag(id_), &Message::tag) == 0 ? sum_ : std::nullopt;
}

bool Exchange::receive(int process, int tag) {
  int has_come = 0;
  MPI_Status status{};
  MPI_Iprobe(process, tag, MPI_COMM_WORLD, &has_come, &status);
  if (has_come == 0) return false;
  const at::Tensor& values = received_[status.MPI_SOURCE] = at::empty_like(values_);
  MPI_Recv(values.data_ptr(), static_cast<int>(values.nbytes()), MPI_BYTE, status.MPI_SOURCE, tag,
           MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return true;
}

ncclUniqueId new_unique_id() {
  static int serial = 0;
  ncclUniqueId id{.serial = serial++};
  MPI_Comm_rank(MPI_COMM_WORLD, &id.root_process);
  return id;
}

}  // namespace reelmark::simulator
