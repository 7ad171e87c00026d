#pragma once

#include "reelmark/core/text.hpp"

namespace reelmark {

// How many columns of a terminal the UTF-8 text takes.
std::size_t display_width(std::string_view text);

// The text within so many columns, ending in "..." if it was cut. Control characters become question marks.
std::string shortened(std::string_view text, std::size_t columns);

// The standard error stream. On a terminal it has a footer, which stays below all that is printed.
class Console {
 public:
  // The width that the footer's lines may have now, or 0 if this is no terminal.
  static std::size_t footer_width();
  void set_footer(Names lines);
  // `lines` ends with a line break.
  void print(std::string_view lines) const;

 private:
  std::string drawn_footer() const;

  Names footer_;
};

}  // namespace reelmark
