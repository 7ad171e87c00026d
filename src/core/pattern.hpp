#pragma once

#include <memory>
#include <optional>

#include "reelmark/core/text.hpp"

namespace reelmark {

// A regular expression on UTF-8 text. It uses ICU, which matches Unicode words as Python does and does not
// overflow the stack on long text.
class Pattern {
 public:
  explicit Pattern(const std::string& source);

  // The groups, from 0 for the whole match, if the pattern matches all of the text.
  std::optional<Names> match(std::string_view text) const;
  // The groups of the first match within the text.
  std::optional<Names> search(std::string_view text) const;
  // The first group of each match.
  Names all_in(std::string_view text) const;
  std::string replaced(std::string_view text, const std::string& with) const;

 private:
  struct Compiled;
  struct Matcher;
  std::shared_ptr<const Compiled> compiled_;
};

// The text in lower case, with single spaces between words. Punctuation is dropped, except for dots and
// hyphens inside the text.
std::string normalised(std::string_view text);

}  // namespace reelmark
