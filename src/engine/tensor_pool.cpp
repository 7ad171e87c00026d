#include "engine/tensor_pool.hpp"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <bit>
#include <memory>
#include <utility>

namespace reelmark::engine {
namespace {

// A block starts with the logarithm of its size, its pool and its allocation. Its data is one cache line in.
constexpr std::size_t header_bytes = 64;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

thread_local TensorPool* own_pool = nullptr;

const TensorPool*& owner_of(std::byte* block) { return reinterpret_cast<const TensorPool**>(block)[1]; }
void*& allocation_of(std::byte* block) { return reinterpret_cast<void**>(block)[2]; }

// glibc's aligned allocation cannot reuse a freed block of the same size once a small one has landed beside
// it. The heap would then grow with every clip of a long video, so blocks are aligned here.
std::byte* allocate_aligned(std::size_t size) {
  const std::size_t alignment = size >= huge_page_bytes ? huge_page_bytes : header_bytes;
  std::size_t room = size + alignment;
  void* const allocation = ::operator new(room);
  void* aligned = allocation;
  auto* block = static_cast<std::byte*>(std::align(alignment, size, aligned, room));
  if (size >= huge_page_bytes) ::madvise(block, size, MADV_HUGEPAGE);
  allocation_of(block) = allocation;
  return block;
}

}  // namespace

class TensorPool::Allocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    std::byte* data = take(bytes).release() + header_bytes;
    return {data, data, give_back, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return give_back; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static Block take(std::size_t bytes) {
    const std::size_t order = std::bit_width(bytes + header_bytes - 1);
    if (own_pool != nullptr && !own_pool->spare_.at(order).empty()) {
      Block block = std::move(own_pool->spare_[order].back());
      own_pool->spare_[order].pop_back();
      return block;
    }
    // Only a pool's blocks are rounded up. Pages that are never touched cost nothing.
    const std::size_t size = own_pool != nullptr ? std::size_t{1} << order : bytes + header_bytes;
    Block block(allocate_aligned(size));
    *block = static_cast<std::byte>(std::bit_width(size) - 1);
    owner_of(block.get()) = own_pool;
    return block;
  }

  static void give_back(void* data) {
    if (data == nullptr) return;
    Block block(static_cast<std::byte*>(data) - header_bytes);
    // A thread that only frees what others allocate must not keep it, or its pool would grow without bound.
    if (own_pool != nullptr && owner_of(block.get()) == own_pool)
      own_pool->spare_[std::to_integer<std::size_t>(*block)].push_back(std::move(block));
  }
};

void TensorPool::Release::operator()(std::byte* block) const noexcept {
  ::operator delete(allocation_of(block));
}

void TensorPool::install() {
  static Allocator allocator;
  c10::SetCPUAllocator(&allocator);
}

TensorPool::TensorPool() : outer_(std::exchange(own_pool, this)) {}
TensorPool::~TensorPool() { own_pool = outer_; }

}  // namespace reelmark::engine
