#pragma once

#include <optional>

#include "reelmark/core/hash.hpp"

// Several stored formats end with the XXH3-128 of all their other bytes, in hexadecimal.
namespace reelmark {

constexpr std::size_t checksum_bytes = 32;

inline std::string checksum_after(std::string_view content) { return digest_of(content).hex(); }

// The bytes before the checksum. Empty if they do not match it.
inline std::optional<std::string_view> checked_content(std::string_view bytes) {
  const std::string_view content = bytes.substr(0, std::max(bytes.size(), checksum_bytes) - checksum_bytes);
  return bytes.ends_with(checksum_after(content)) ? std::optional(content) : std::nullopt;
}

}  // namespace reelmark
