#include "reelmark/core/hash.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <array>

#include "core/bytes.hpp"

namespace reelmark {

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {.high = hash.high64, .low = hash.low64};
}

std::string Digest::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

Digest Digest::then(std::string_view bytes) const { return then(digest_of(bytes)); }

Digest Digest::then(const Digest& other) const { return digest_of(bytes_of(std::array{*this, other})); }

}  // namespace reelmark
