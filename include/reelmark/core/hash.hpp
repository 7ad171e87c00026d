#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace reelmark {

// A 128-bit XXH3 hash. It guards against accidents, not against forgery.
struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
  explicit operator bool() const { return high != 0 || low != 0; }
  std::string hex() const;

  // The digest of this one followed by more bytes.
  Digest then(std::string_view bytes) const;
  Digest then(const Digest& other) const;
};

Digest digest_of(std::string_view bytes);

}  // namespace reelmark

template <>
struct std::hash<reelmark::Digest> {
  std::size_t operator()(const reelmark::Digest& digest) const noexcept { return digest.low; }
};
