#pragma once

#include <cstdint>
#include "core/text.hpp"

namespace reelmark {

// BenchCheck's comes first. docs/questions.md describes them.
Names answer_readers();

// The reader that reads as a person would.
constexpr const char* robust_reader = "reasoning";

// The place of the option that a reply picks. It may lie beyond them, which is wrong.
std::optional<std::size_t> read_answer(const std::string& reader, std::string_view reply,
                                       const Names& options);

// What a reply concludes, without its reasoning. Empty if it never ends that.
std::string conclusion_of(std::string_view reply);
// Whether it has a tag that opens or closes a model's reasoning.
bool marks_thoughts(std::string_view reply);

inline char letter_of(std::size_t option) { return static_cast<char>('A' + option); }

// Entry j is the place, in the file, of the option that is shown j-th.
using Permutation = std::vector<std::size_t>;

Permutation unpermuted(std::size_t options);
Names permuted(const Names& options, const Permutation& order);
// BenchCheck's four, as Python's generator draws them.
std::vector<Permutation> blind_permutations(const std::string& item, std::size_t options);

}  // namespace reelmark
