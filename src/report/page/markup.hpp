#pragma once

#include <string>
#include <utility>
#include <vector>

namespace reelmark {

// A piece of HTML or SVG. Text is escaped on its way in, so only element() and raw() make tags.
class Markup {
 public:
  Markup() = default;
  Markup(const std::string& text);
  Markup(const char* text) : Markup(std::string(text)) {}
  static Markup raw(std::string_view trusted);

  const std::string& source() const { return source_; }
  bool empty() const { return source_.empty(); }
  Markup& operator+=(const Markup& more);

 private:
  std::string source_;
};

inline Markup operator+(Markup first, const Markup& second) { return std::move(first += second); }

using Attributes = std::vector<std::pair<std::string_view, std::string>>;

Markup element(std::string_view tag, const Attributes& attributes, const Markup& content);
inline Markup element(std::string_view tag, const Markup& content) { return element(tag, {}, content); }

// One with a header that sorts it. `rows` are tr elements.
Markup table(const std::vector<std::string>& titles, const Markup& rows);
Markup text_row(const std::vector<std::string>& cells);
// A cell that sorts by `value`.
Markup number_cell(double value, const Markup& content);

}  // namespace reelmark
