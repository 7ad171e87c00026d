#pragma once

#include <cstdint>
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::metrics {

// The names of the rules that read an option from a reply, with BenchCheck's first. docs/served-models.md
// describes them.
Names answer_readers();

// The reader that reads as a person would.
constexpr const char* robust_reader = "reasoning";

// The index of the option that a reply picks. It may be out of range, which counts as a wrong answer.
std::optional<std::size_t> read_answer(const std::string& reader, std::string_view reply,
                                       const Names& options);

// A reply's conclusion, without its reasoning. Empty if the reasoning never ends.
std::string conclusion_of(std::string_view reply);
// Whether it has a tag that opens or closes a model's reasoning.
bool marks_thoughts(std::string_view reply);

inline char letter_of(std::size_t option) { return static_cast<char>('A' + option); }

// Entry j is the index, in the file, of the option that is shown j-th.
using Permutation = std::vector<std::size_t>;

Permutation unpermuted(std::size_t options);
Names permuted(const Names& options, const Permutation& order);
// The four permutations of BenchCheck's blind test, as Python's generator draws them.
std::vector<Permutation> blind_permutations(const std::string& item, std::size_t options);

}  // namespace reelmark::metrics
