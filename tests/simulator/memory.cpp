#include "simulator/memory.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <unordered_map>

#include "simulator/report.hpp"

namespace reelmark::simulator {
namespace {

// Addresses from 2^62 are not canonical, so no process can map them. Each block gets a slot of 64 GiB.
constexpr std::uintptr_t first_address = std::uintptr_t{1} << 62;
constexpr int slot_bits = 36;
constexpr std::size_t slots = std::size_t{1} << 25;

struct PendingUse {
  Launch launch;
  ByteRange range;
  Use use;
  std::string_view name;
};

struct Block {
  c10::Storage host;
  c10::Stream stream;  // LibTorch's allocator hands a freed block straight to this stream's next tensor.
  std::size_t slot = 0;
  std::size_t bytes = 0;
  std::vector<PendingUse> uses;
  std::vector<c10::Stream> recorded_streams;
};

struct GpuMemory {
  std::unordered_map<std::size_t, Block> blocks;  // By slot.
  std::size_t next_slot = 0;
  std::array<std::size_t, max_gpus> used{};
};

GpuMemory& gpu_memory() {
  static GpuMemory& all = *new GpuMemory;
  return all;
}

Block& block_of(const c10::DataPtr& memory) { return *static_cast<Block*>(memory.get_context()); }
Block& block_of(const at::Tensor& tensor) { return block_of(tensor.storage().data_ptr()); }

void release_block(void* context) {
  const Block& block = *static_cast<Block*>(context);
  const c10::Storage freed_outside_the_lock = block.host;
  const auto lock = lock_state();
  for (const PendingUse& use : block.uses) {
    if (!precedes(use.launch, block.stream) &&
        std::ranges::count(block.recorded_streams, use.launch.stream) == 0)
      add_finding(fmt::format("memory was freed while another stream's {} was pending", use.name));
  }
  gpu_memory().used.at(block.stream.device_index()) -= block.bytes;
  gpu_memory().blocks.erase(std::size_t{block.slot});
}

void account_for(Block& block) {
  const auto lock = lock_state();
  std::size_t& used = gpu_memory().used.at(block.stream.device_index());
  const std::size_t wanted = used - block.bytes + block.host.nbytes();
  TORCH_CHECK_WITH(OutOfMemoryError, wanted <= std::max(used, settings().memory_bytes),
                   "CUDA out of memory. Tried to allocate ", block.host.nbytes(),
                   " bytes on a simulated GPU of ", settings().memory_bytes, ", with ", used, " in use.");
  used = wanted;
  block.bytes = block.host.nbytes();
  live_counters().peak_bytes = std::max(live_counters().peak_bytes, used);
}

c10::DataPtr new_block(const c10::Storage& host, c10::Stream stream) {
  const auto lock = lock_state();
  GpuMemory& memory = gpu_memory();
  while (memory.blocks.contains(memory.next_slot % slots)) ++memory.next_slot;
  const std::size_t slot = memory.next_slot++ % slots;
  Block& block =
      memory.blocks.emplace(slot, Block{.host = host, .stream = stream, .slot = slot}).first->second;
  c10::DataPtr owner(std::bit_cast<void*>(first_address + (slot << slot_bits)), &block, &release_block,
                     stream.device());
  account_for(block);
  return owner;
}

at::Tensor shaped_like(at::Tensor tensor, const at::Tensor& model) {
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(),
                                                      std::optional(model.storage_offset()));
  return tensor;
}

at::Tensor tensor_on(c10::Storage storage, c10::DispatchKey key, const at::Tensor& model) {
  return shaped_like(
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), model.dtype()),
      model);
}

void add_use(Block& block, const PendingUse& next) {
  const auto verb = [](Use use) { return use == Use::write ? "writing" : "reading"; };
  const auto lock = lock_state();
  std::erase_if(block.uses, [&](const PendingUse& old) {
    if (is_over(old.launch)) return true;
    if (old.launch.stream == next.launch.stream)
      return old.use == next.use && old.range.begin == next.range.begin && old.range.end == next.range.end;
    const bool overlaps = old.range.begin < next.range.end && next.range.begin < old.range.end;
    if (overlaps && (old.use == Use::write || next.use == Use::write) &&
        !precedes(old.launch, next.launch.stream)) {
      add_finding(fmt::format("race: {} is {} {} bytes that another stream's {} may still be {}", next.name,
                              verb(next.use), next.range.end - next.range.begin, old.name, verb(old.use)));
    }
    return false;
  });
  block.uses.push_back(next);
}

}  // namespace

ByteRange range_of(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return {};
  std::size_t elements = 1;
  for (std::int64_t i = 0; i < tensor.dim(); ++i) elements += (tensor.size(i) - 1) * tensor.stride(i);
  const std::size_t begin = tensor.storage_offset() * tensor.itemsize();
  return {.begin = begin, .end = begin + elements * tensor.itemsize()};
}

// All ones are a NaN in every floating-point type.
void fill_with_nans(std::span<char> bytes) { std::ranges::fill(bytes, '\xFF'); }

at::Tensor as_gpu_tensor(const at::Tensor& host, c10::Stream stream) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), host.storage().nbytes(),
                       new_block(host.storage(), stream));
  return tensor_on(std::move(storage), c10::DispatchKey::CUDA, host);
}

at::Tensor as_host_tensor(const at::Tensor& tensor) {
  at::Tensor host = tensor_on(block_of(tensor).host, c10::DispatchKey::CPU, tensor);
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) host.unsafeGetTensorImpl()->set_wrapped_number(true);
  return host;
}

at::Tensor as_gpu_view(const at::Tensor& host, const at::Tensor& base) {
  return shaped_like(at::detail::make_tensor<c10::TensorImpl>(
                         c10::TensorImpl::VIEW, c10::Storage(base.storage()), base.key_set(), host.dtype()),
                     host);
}

void follow_resize(const at::Tensor& tensor, const at::Tensor& host) {
  Block& block = block_of(tensor);
  if (!host.storage().is_alias_of(block.host)) refuse("replacing a tensor's storage is not simulated");
  if (tensor.storage().nbytes() != block.host.nbytes()) {
    account_for(block);
    tensor.storage().unsafeGetStorageImpl()->set_nbytes(block.host.nbytes());
  }
  if (tensor.sizes() != host.sizes() || tensor.strides() != host.strides()) shaped_like(tensor, host);
}

std::size_t used_bytes(int gpu) {
  const auto lock = lock_state();
  return gpu_memory().used.at(gpu);
}

void note_use(const at::Tensor& tensor, Use use, const Launch& launch, std::string_view name) {
  add_use(block_of(tensor), {.launch = launch, .range = range_of(tensor), .use = use, .name = name});
}

at::Tensor use_address(const void* address, std::size_t bytes, Use use, const Launch& launch,
                       std::string_view name) {
  const auto lock = lock_state();
  const std::uintptr_t distance = std::bit_cast<std::uintptr_t>(address) - first_address;
  const auto found = gpu_memory().blocks.find(distance >> slot_bits);
  if (found == gpu_memory().blocks.end() || found->second.stream.device() != launch.stream.device())
    refuse(fmt::format("{} is given memory that is not on its GPU", name));
  Block& block = found->second;
  const std::size_t begin = distance - (block.slot << slot_bits);
  if (begin + bytes > block.bytes) refuse(fmt::format("{} goes past the end of its memory", name));
  add_use(block,
          {.launch = launch, .range = {.begin = begin, .end = begin + bytes}, .use = use, .name = name});
  return at::empty({0}, at::kByte)
      .set_(block.host, static_cast<std::int64_t>(begin), {static_cast<std::int64_t>(bytes)});
}

void record_stream(const c10::DataPtr& memory, c10::Stream stream) {
  const auto lock = lock_state();
  std::vector<c10::Stream>& recorded = block_of(memory).recorded_streams;
  if (std::ranges::count(recorded, stream) == 0) recorded.push_back(stream);
}

}  // namespace reelmark::simulator
