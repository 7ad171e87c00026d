#pragma once

#include <memory>
#include "reelmark/support/text.hpp"

namespace reelmark {

// A regular expression on UTF-8. ICU's know Unicode's words as Python's do, and no long reply overflows the
// stack.
class Pattern {
 public:
  explicit Pattern(const std::string& source);

  // The first group of each match.
  Names all_in(std::string_view text) const;
  std::string replaced(std::string_view text, const std::string& with) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

// In lower case, with single spaces between its words, and of all punctuation only dots and hyphens within
// it.
std::string normalised(std::string_view text);

}  // namespace reelmark
