#pragma once

#include "reelmark/core/text.hpp"

namespace reelmark::report {

// Any text, as LaTeX that pdflatex sets without further packages. It knows how wide it is in Times, so that a
// table can be laid out here and need not be scaled. Widths are in ems, and err on the wide side.
class LatexText {
 public:
  explicit LatexText(std::string_view text);

  double width() const;
  // The width of the longest piece between two good places for a line break.
  double widest_word() const;

  std::string code() const;
  // For a paragraph, which TeX breaks itself. It may then break a long word anywhere.
  std::string breakable_code() const;
  // The code of each line, none wider than `limit`. A word is cut only if it is too long for a line.
  Names wrapped(double limit) const;

 private:
  struct Glyph {
    std::string code;
    double width = 0;
    bool ends_word = false;
  };

  static Glyph glyph_of(char32_t character);
  std::string code(std::size_t begin, std::size_t end) const;

  std::vector<Glyph> glyphs_;
};

}  // namespace reelmark::report
