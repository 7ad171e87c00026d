#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>

#include <ATen/core/Tensor.h>
#include "core/files.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::nn {

// What becomes of a tensor that is not aligned in its file, as most of torch.save's old format are not.
enum class Unaligned : std::uint8_t { copied, left };

inline bool is_aligned(const void* address, std::size_t element) {
  return reinterpret_cast<std::uintptr_t>(address) % element == 0;
}

// A mapped file that release_pages() knows of.
class WeightsMapping : private boost::noncopyable {
 public:
  explicit WeightsMapping(const fs::path& path);
  ~WeightsMapping();

  std::string_view bytes() const { return file_.bytes(); }

 private:
  MappedFile file_;
};

// Call this after reading a storage's header, to free the neighbouring pages that the kernel mapped too.
void release_neighbouring_pages(std::string_view storage);

// The tensor itself, or a copy if its address is no multiple of its elements' size.
at::Tensor aligned(const at::Tensor& tensor);

// Gives back the memory that reading the tensor's file has taken. The file's tensors stay valid, and are read
// again if they are used again. It does nothing for a tensor that is no view of a file.
void release_pages(const at::Tensor& tensor);

}  // namespace reelmark::nn
