#include "core/random.hpp"

#include <algorithm>

#include "reelmark/core/hash.hpp"

namespace reelmark {

RandomStream::RandomStream(std::uint64_t seed, std::string_view purpose, std::uint64_t index)
    : state_(Digest{.high = seed, .low = index}.then(purpose).low) {}

void RandomStream::choose(std::size_t bound, std::span<std::size_t> picks) {
  // Floyd's algorithm draws the set with no scratch space; the shuffle gives it an order.
  for (std::size_t taken = 0; taken < picks.size(); ++taken) {
    const std::size_t last = bound - picks.size() + taken;
    const std::size_t candidate = below(last + 1);
    const auto earlier = picks.first(taken);
    picks[taken] = std::ranges::find(earlier, candidate) == earlier.end() ? candidate : last;
  }
  shuffle(picks);
}

}  // namespace reelmark
