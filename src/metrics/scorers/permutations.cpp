#include <openssl/sha.h>
#include <algorithm>
#include <array>
#include <bit>
#include <random>
#include "core/indices.hpp"
#include "metrics/scorers/answers.hpp"

namespace reelmark::metrics {
namespace {

// The state that Python's random.seed(text) leaves, as a seed sequence.
class PythonSeed {
 public:
  using result_type = std::uint32_t;

  explicit PythonSeed(const std::string& text) {
    std::vector<unsigned char> bytes(text.begin(), text.end());
    bytes.resize(text.size() + SHA512_DIGEST_LENGTH);
    SHA512(bytes.data(), text.size(), &bytes[text.size()]);
    std::ranges::reverse(bytes);
    key_.resize((bytes.size() + 3) / 4);
    for (std::size_t i = 0; i < bytes.size(); ++i) key_[i / 4] |= std::uint32_t{bytes[i]} << 8 * (i % 4);
  }

  // MT19937's initialisation by an array.
  template <class Iterator>
  void generate(Iterator out, Iterator /*end*/) const {
    std::array<std::uint32_t, std::mt19937::state_size> state = {19650218};
    std::uint32_t at = 1;
    const auto previous = [&] { return state.at(at - 1) ^ state.at(at - 1) >> 30; };
    for (; at < state.size(); ++at) state.at(at) = 1812433253 * previous() + at;
    at = 1;
    const auto mix = [&](std::uint32_t factor, std::uint32_t term) {
      state.at(at) = (state.at(at) ^ previous() * factor) + term;
      if (++at < state.size()) return;
      state[0] = state.back();
      at = 1;
    };
    for (std::size_t step = 0; step < std::max(state.size(), key_.size()); ++step)
      mix(1664525, key_[step % key_.size()] + static_cast<std::uint32_t>(step % key_.size()));
    for (std::size_t step = 1; step < state.size(); ++step) mix(1566083941, -at);
    state[0] = 0x80000000;
    std::ranges::copy(state, out);
  }

 private:
  std::vector<std::uint32_t> key_;
};

}  // namespace

Permutation unpermuted(std::size_t options) { return indices_below(options); }

Names permuted(const Names& options, const Permutation& order) {
  Names shown;
  for (const std::size_t option : order) shown.push_back(options[option]);
  return shown;
}

std::vector<Permutation> blind_permutations(const std::string& item, std::size_t options) {
  PythonSeed seed("42|" + item);
  std::mt19937 random(seed);
  std::vector<Permutation> orders(4);
  for (Permutation& order : orders) {
    Permutation pool = unpermuted(options);
    for (std::size_t left = options; left > 0; --left) {
      std::size_t pick = left;
      while (pick >= left) pick = random() >> (32 - std::bit_width(left));
      order.push_back(pool[pick]);
      pool[pick] = pool[left - 1];
    }
  }
  return orders;
}

}  // namespace reelmark::metrics
