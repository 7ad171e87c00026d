#include "nn/checkpoints/mappings.hpp"

#include <ATen/ops/empty.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>

namespace reelmark::nn {
namespace {

// MADV_DONTNEED would erase memory that is not a mapped file, so the mapped files are tracked here.
struct Mappings {
  std::mutex mutex;
  std::map<const char*, std::size_t, std::greater<>> sizes;
};

Mappings& mappings() {
  static auto* const all = new Mappings;  // Never destroyed, since static tensors may outlive it.
  return *all;
}

void release_file_at(const char* address) {
  Mappings& all = mappings();
  const std::scoped_lock lock(all.mutex);
  const auto found = all.sizes.lower_bound(address);
  if (found != all.sizes.end() && std::less<>()(address, found->first + found->second))
    ::madvise(const_cast<char*>(found->first), found->second, MADV_DONTNEED);
}

}  // namespace

WeightsMapping::WeightsMapping(const fs::path& path) : file_(path) {
  const std::scoped_lock lock(mappings().mutex);
  mappings().sizes[bytes().data()] = bytes().size();
}

WeightsMapping::~WeightsMapping() {
  const std::scoped_lock lock(mappings().mutex);
  mappings().sizes.erase(bytes().data());
}

void release_neighbouring_pages(std::string_view storage) {
  constexpr std::size_t worth_a_call = 64 << 10;
  if (storage.size() >= worth_a_call) release_file_at(&storage.front());
}

void release_pages(const at::Tensor& tensor) {
  release_file_at(static_cast<const char*>(tensor.const_data_ptr()));
}

at::Tensor aligned(const at::Tensor& tensor) {
  if (tensor.numel() == 0 || is_aligned(tensor.const_data_ptr(), tensor.itemsize())) return tensor;
  std::int64_t span = 1;
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis)
    span += (tensor.size(axis) - 1) * tensor.stride(axis);
  const at::Tensor elements = at::empty({span}, tensor.options());
  std::memcpy(elements.data_ptr(), tensor.const_data_ptr(), elements.nbytes());
  release_pages(tensor);
  const at::Tensor copy = elements.as_strided(tensor.sizes(), tensor.strides());
  return span > tensor.numel() ? copy.clone() : copy;
}

}  // namespace reelmark::nn
