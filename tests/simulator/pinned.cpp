#include "simulator/pinned.hpp"

#include <cstring>
#include <new>

#include "simulator/memory.hpp"
#include "simulator/report.hpp"
#include "simulator/settings.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::simulator {
namespace {

struct Transfer {
  Launch launch;
  bool is_upload = false;
  c10::Storage storage;  // LibTorch too keeps pinned memory until its transfers are over.
  std::span<char> bytes;
  std::string snapshot;
};

struct PinnedMemory {
  std::map<const char*, std::size_t, std::greater<>> sizes;
  std::vector<Transfer> transfers;
};

PinnedMemory& pinned_memory() {
  static PinnedMemory& all = *new PinnedMemory;
  return all;
}

class PinnedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    open_context(current_gpu());
    void* data = ::operator new(bytes, alignment);
    const auto lock = lock_state();
    pinned_memory().sizes[static_cast<const char*>(data)] = bytes;
    return {data, data, &release, c10::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static constexpr std::align_val_t alignment{64};

  static void release(void* data) {
    if (is_planted(Fault::cuda_in_destructor)) throw_if_broken();
    const auto lock = lock_state();
    pinned_memory().sizes.erase(static_cast<const char*>(data));
    ::operator delete(data, alignment);
  }
};

std::span<char> begin_transfer(const at::Tensor& tensor, const Launch& launch, bool is_upload) {
  const ByteRange range = range_of(tensor);
  const std::span bytes(static_cast<char*>(tensor.storage().mutable_data()) + range.begin,
                        range.end - range.begin);
  const auto lock = lock_state();
  pinned_memory().transfers.push_back({.launch = launch,
                                       .is_upload = is_upload,
                                       .storage = tensor.storage(),
                                       .bytes = bytes,
                                       .snapshot = {bytes.begin(), bytes.end()}});
  return bytes;
}

}  // namespace

c10::Allocator* pinned_allocator() {
  static c10::Allocator* const allocator = new PinnedAllocator;
  return allocator;
}

bool is_pinned(const void* data) {
  const auto lock = lock_state();
  const auto* byte = static_cast<const char*>(data);
  const auto block = pinned_memory().sizes.lower_bound(byte);
  return block != pinned_memory().sizes.end() && byte < block->first + block->second;
}

void begin_upload(const at::Tensor& source, const Launch& launch) { begin_transfer(source, launch, true); }

void begin_download(const at::Tensor& target, const Launch& launch) {
  fill_with_nans(begin_transfer(target, launch, false));
}

void finish_transfers() {
  const auto lock = lock_state();
  std::erase_if(pinned_memory().transfers, [](const Transfer& transfer) {
    if (!is_over(transfer.launch)) return false;
    if (!transfer.is_upload) {
      std::ranges::copy(transfer.snapshot, transfer.bytes.begin());
    } else if (std::string_view(transfer.bytes.data(), transfer.bytes.size()) != transfer.snapshot) {
      add_finding("a pinned buffer was written while its upload was pending");
    }
    return true;
  });
}

void drop_transfers() {
  const auto lock = lock_state();
  pinned_memory().transfers.clear();
}

}  // namespace reelmark::simulator
