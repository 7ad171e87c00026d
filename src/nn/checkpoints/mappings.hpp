#pragma once

#include <cstdint>

#include "core/files.hpp"

namespace reelmark {

// What becomes of a tensor that is not aligned in its file, as most of torch.save's old format are not.
enum class Unaligned : std::uint8_t { copied, left };

inline bool is_aligned(const void* address, std::size_t element) {
  return reinterpret_cast<std::uintptr_t>(address) % element == 0;
}

// A mapped file that release_pages() knows of.
class WeightsMapping {
 public:
  explicit WeightsMapping(const fs::path& path);
  WeightsMapping(const WeightsMapping&) = delete;
  WeightsMapping& operator=(const WeightsMapping&) = delete;
  ~WeightsMapping();

  std::string_view bytes() const { return file_.bytes(); }

 private:
  MappedFile file_;
};

// Call it after reading a storage's header: the kernel maps the pages around that too, which adds up.
void step_over(std::string_view storage);

}  // namespace reelmark
