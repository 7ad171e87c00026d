#include "reelmark/dist/group.hpp"

#include <unistd.h>

#include <array>
#include <numeric>

#include "core/faults.hpp"
#include "core/log.hpp"
#include "dist/communicator.hpp"
#include "dist/launcher.hpp"
#include "dist/messages.hpp"
#include "dist/rank_gpus.hpp"
#include "dist/watchdog.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::dist {
namespace {

// A rank's error, as it travels to the others. They throw it to unwind to together(). It is not a
// std::exception, so that no handler on the way catches it.
struct RankFailure {
  enum class Kind : std::uint8_t { other, input, gpu, cache_loss, interrupted };

  Kind kind = Kind::other;
  std::string message;
};

// MPI counts elements in an int, so a larger message is sent in chunks.
constexpr std::size_t max_chunk = std::size_t{1} << 28;

int chunk_size(std::size_t total, std::size_t first, std::size_t limit = max_chunk) {
  return static_cast<int>(std::min(limit, total - std::min(total, first)));
}

template <class Number>
void sum_in_chunks(std::span<Number> values, MPI_Datatype type, MPI_Comm ranks) {
  for (std::size_t first = 0; first < values.size(); first += max_chunk)
    MPI_Allreduce(MPI_IN_PLACE, &values[first], chunk_size(values.size(), first), type, MPI_SUM, ranks);
}

RankFailure failure_of(const std::exception& error, int rank) {
  using Kind = RankFailure::Kind;
  if (dynamic_cast<const Interrupted*>(&error) != nullptr) return {Kind::interrupted};
  // This comes before the other kinds, since a broken GPU can look like a bad model or a failed row.
  if (const std::optional<std::string> fault = gpu_fault_behind(error)) return {Kind::gpu, *fault};
  if (dynamic_cast<const InputError*>(&error) != nullptr) return {Kind::input, error.what()};
  if (dynamic_cast<const CacheLoss*>(&error) != nullptr) return {Kind::cache_loss, error.what()};
  const std::string message = (rank == 0 ? "" : fmt::format("rank {}: ", rank)) + error.what();
  const std::size_t stack_trace = message.find("\nException raised from");  // LibTorch adds it.
  return {Kind::other, message.substr(0, stack_trace)};
}

}  // namespace

Group::Group(std::shared_ptr<const Communicator> communicator) : communicator_(std::move(communicator)) {
  MPI_Comm_rank(communicator_->get(), &rank_);
  MPI_Comm_size(communicator_->get(), &size_);
}

int Group::first_failed_rank(bool failed) const {
  int first = failed ? rank_ : size_;
  if (size_ == 1) return first;
  complete([&](MPI_Request* request) {
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, communicator_->get(), request);
  });
  return first;
}

std::string Group::send_to_all(std::string bytes, int from) const {
  if (size_ == 1) return bytes;
  std::uint64_t length = bytes.size();
  MPI_Bcast(&length, 1, MPI_UINT64_T, from, communicator_->get());
  bytes.resize(length);
  if (length > max_chunk) barrier();  // A rank may have run out of memory.
  for (std::size_t first = 0; first < length; first += max_chunk)
    MPI_Bcast(&bytes[first], chunk_size(length, first), MPI_CHAR, from, communicator_->get());
  return bytes;
}

void Group::barrier() const {
  const int failed = first_failed_rank(false);
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass)
  if (failed < size_) throw decode_message<RankFailure>(send_to_all({}, failed));
}

void Group::together(const std::function<void()>& work) const {
  barrier();  // An earlier failure belongs to the enclosing together().
  RankFailure failure;
  try {
    work();
    return barrier();
  } catch (const RankFailure& remote) {
    failure = remote;
  } catch (const std::exception& error) {
    const RankFailure own = failure_of(error, rank_);
    failure = decode_message<RankFailure>(send_to_all(encode_message(own), first_failed_rank(true)));
    // Only the lowest rank's error is thrown, and another's may have a cause of its own.
    const bool is_told = own.kind == failure.kind &&
                         (own.message.ends_with(failure.message) || failure.message.ends_with(error.what()));
    if (!is_told && own.kind != RankFailure::Kind::interrupted) record_in_log("failed too: " + own.message);
  }
  if (failure.kind == RankFailure::Kind::input) throw InputError(failure.message);
  if (failure.kind == RankFailure::Kind::cache_loss) throw CacheLoss(failure.message);
  if (failure.kind == RankFailure::Kind::gpu) throw GpuFault(failure.message);
  if (failure.kind == RankFailure::Kind::interrupted) throw Interrupted();
  throw std::runtime_error(failure.message);
}

std::string Group::broadcast_bytes(std::string bytes, int from) const {
  barrier();
  return send_to_all(std::move(bytes), from);
}

std::vector<std::string> Group::collect(std::string_view bytes, bool everywhere) const {
  barrier();
  if (size_ == 1) return {std::string(bytes)};
  const std::uint64_t length = bytes.size();
  std::vector<std::uint64_t> lengths(size_);
  MPI_Allgather(&length, 1, MPI_UINT64_T, lengths.data(), 1, MPI_UINT64_T, communicator_->get());
  const auto total = std::reduce(lengths.begin(), lengths.end());
  std::vector<std::string> parts(everywhere || is_root() ? size_ : 0);
  for (std::size_t rank = 0; rank < parts.size(); ++rank) parts[rank].reserve(lengths[rank]);
  // Each round carries up to `share` bytes from every rank, so that the offsets fit in an int too.
  const std::size_t share = max_chunk / size_;
  std::string all(parts.empty() ? 0 : std::min<std::size_t>(total, max_chunk), '\0');
  if (total > max_chunk) barrier();  // A rank may have run out of memory.

  std::vector<int> counts(size_);
  std::vector<int> offsets(size_);
  for (std::size_t first = 0; first < std::ranges::max(lengths); first += share) {
    for (int rank = 0; rank < size_; ++rank) counts[rank] = chunk_size(lengths[rank], first, share);
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
    const std::string_view own = bytes.substr(std::min(first, bytes.size()), share);
    if (everywhere) {
      MPI_Allgatherv(own.data(), counts[rank_], MPI_CHAR, all.data(), counts.data(), offsets.data(), MPI_CHAR,
                     communicator_->get());
    } else {
      MPI_Gatherv(own.data(), counts[rank_], MPI_CHAR, all.data(), counts.data(), offsets.data(), MPI_CHAR, 0,
                  communicator_->get());
    }
    for (std::size_t rank = 0; rank < parts.size(); ++rank)
      parts[rank].append(all, offsets[rank], counts[rank]);
  }
  return parts;
}

void Group::sum(std::span<float> values) const {
  barrier();
  if (size_ > 1) sum_in_chunks(values, MPI_FLOAT, communicator_->get());
}

void Group::sum(std::span<double> values) const {
  barrier();
  if (size_ > 1) sum_in_chunks(values, MPI_DOUBLE, communicator_->get());
}

Group Group::split(int colour) const {
  barrier();
  if (size_ == 1) return {};
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(communicator_->get(), colour, rank_, &part);
  return Group(std::make_shared<Communicator>(part));
}

MpiRuntime::MpiRuntime() {
  const std::optional<int> launched = launched_ranks();
  if (!launched) return;
  // The work queue calls MPI from other threads, but never from two at once.
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  if (provided < MPI_THREAD_SERIALIZED) fail("this MPI library does not support threads");
  int joined = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &joined);
  // If MPI does not support the launcher's protocol, each process becomes a job of one rank.
  if (joined == 1 && *launched > 1) {
    MPI_Finalize();
    reject_unconnected_ranks(*launched);
  }
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &all);
  world_ = Group(std::make_shared<Communicator>(all));
}

MpiRuntime::~MpiRuntime() {
  if (world_.communicator() == nullptr) return;
  // A launcher kills the job when one rank exits with an error, so wait until the root has printed it.
  complete([&](MPI_Request* request) { MPI_Ibarrier(world_.communicator()->get(), request); });
  world_ = {};
  MPI_Finalize();
}

void abort_all_ranks(int code) {
  constexpr unsigned patience_seconds = 10;  // MPI itself may be what is stuck.
  ::alarm(patience_seconds);
  flush_log();
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) MPI_Abort(MPI_COMM_WORLD, code);
  std::_Exit(code);
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace reelmark::dist
