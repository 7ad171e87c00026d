#include "report/paper/latex_text.hpp"

#include <fmt/format.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <map>

#include "data/labels.hpp"
#include "report/escapes.hpp"

namespace reelmark::report {
namespace {

std::u32string code_points(std::string_view text) {
  const icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
  std::u32string points;
  for (std::int32_t i = 0; i < wide.length(); i = wide.moveIndex32(i, 1))
    points += static_cast<char32_t>(wide.char32At(i));
  return points;
}

// Each class has the width of its widest member, upright or in italics.
double width_in_times(char character) {
  static const std::vector<std::pair<std::string_view, double>> classes = {
      {" .,", 0.25},         {"ijlt/", 0.28},
      {"fI!:;|'`()-", 0.34}, {"rs[]", 0.39},
      {"cez", 0.45},         {"0123456789abdghknopquvxy$*?_#J", 0.5},
      {"EFLPSTZ{}\\", 0.62}, {"ABCDGHKNOQRUVXYw+=\"^~", 0.73},
      {"m&<>", 0.83}};
  for (const auto& [members, width] : classes) {
    if (members.find(character) != std::string_view::npos) return width;
  }
  return 0.95;
}

// The accents and signs that TeX's original font encoding has, which is still the default and CVPR's.
const std::map<char32_t, std::string_view> latex_accents = {
    {0x300, "`"},  {0x301, "'"}, {0x302, "^"}, {0x303, "~"}, {0x304, "="}, {0x306, "u"}, {0x307, "."},
    {0x308, "\""}, {0x30A, "r"}, {0x30B, "H"}, {0x30C, "v"}, {0x323, "d"}, {0x327, "c"}};

const std::map<char32_t, std::string_view> latex_signs = {
    {U'ß', R"({\ss})"},    {U'æ', R"({\ae})"}, {U'Æ', R"({\AE})"}, {U'œ', R"({\oe})"},
    {U'Œ', R"({\OE})"},    {U'ø', R"({\o})"},  {U'Ø', R"({\O})"},  {U'ł', R"({\l})"},
    {U'Ł', R"({\L})"},     {U'ı', R"({\i})"},  {U'–', "{--}"},     {U'—', "{---}"},
    {U'‘', "{`}"},         {U'’', "{'}"},      {U'“', "{``}"},     {U'”', "{''}"},
    {U'×', R"($\times$)"}, {U'±', R"($\pm$)"}, {U'−', "$-$"},      {U'↓', R"($\downarrow$)"},
    {U'µ', R"($\mu$)"}};

// From alpha to omega. TeX has no command for omicron.
constexpr std::array greek_letters = {R"(\alpha)",   R"(\beta)", R"(\gamma)",    R"(\delta)", R"(\epsilon)",
                                      R"(\zeta)",    R"(\eta)",  R"(\theta)",    R"(\iota)",  R"(\kappa)",
                                      R"(\lambda)",  R"(\mu)",   R"(\nu)",       R"(\xi)",    "o",
                                      R"(\pi)",      R"(\rho)",  R"(\varsigma)", R"(\sigma)", R"(\tau)",
                                      R"(\upsilon)", R"(\phi)",  R"(\chi)",      R"(\psi)",   R"(\omega)"};

// Two hyphens would be set as a dash, and two apostrophes as a quotation mark.
void append_code(std::string& text, const std::string& code) {
  if ((code == "-" || code == "'") && text.ends_with(code)) text += "{}";
  text += code;
}

}  // namespace

LatexText::Glyph LatexText::glyph_of(char32_t character) {
  if (character < 0x80) {
    const char ascii = std::iscntrl(static_cast<int>(character)) != 0 ? ' ' : static_cast<char>(character);
    Glyph glyph{escape_latex({&ascii, 1}), width_in_times(ascii),
                std::string_view(" -_/").find(ascii) != std::string_view::npos};
    if (ascii == '"') glyph.code = "{''}";  // Some languages make it a command.
    if (ascii == '`') glyph.code = "{`}";   // It would join a ! or ? before it.
    return glyph;
  }
  if (character == 0xA0) return {"~", 0.25};
  if (latex_signs.contains(character)) return {std::string(latex_signs.at(character)), 1};
  if (character >= U'α' && character <= U'ω')
    return {fmt::format("${}$", greek_letters.at(character - U'α')), 0.7};

  std::string utf8;
  icu::UnicodeString(static_cast<UChar32>(character)).toUTF8String(utf8);
  const std::u32string parts = code_points(decomposed(utf8));
  if (parts.size() == 2 && parts[0] < 0x80 && latex_accents.contains(parts[1])) {
    const char letter = static_cast<char>(parts[0]);
    // An accent above takes the place of the dot.
    const std::string base = letter == 'i' && parts[1] < 0x320 ? R"(\i)" : std::string(1, letter);
    return {fmt::format(R"(\{}{{{}}})", latex_accents.at(parts[1]), base), width_in_times(letter)};
  }
  const std::string name = fmt::format("U+{:04X}", static_cast<std::uint32_t>(character));
  return {fmt::format(R"(\,{}\,)", name), 0.73 * static_cast<double>(name.size()) + 0.34, true};
}

LatexText::LatexText(std::string_view text) {
  for (const char32_t character : code_points(composed(text))) glyphs_.push_back(glyph_of(character));
}

double LatexText::width() const {
  double sum = 0;
  for (const Glyph& glyph : glyphs_) sum += glyph.width;
  return sum;
}

double LatexText::widest_word() const {
  double widest = 0;
  double word = 0;
  for (const Glyph& glyph : glyphs_) {
    if (glyph.code != " ") word += glyph.width;
    widest = std::max(widest, word);
    if (glyph.ends_word) word = 0;
  }
  return widest;
}

std::string LatexText::code(std::size_t begin, std::size_t end) const {
  std::string text;
  for (std::size_t i = begin; i < end; ++i) append_code(text, glyphs_[i].code);
  text = trimmed(text);
  // The \\ or the rule before a line of a table would take these for its own arguments.
  return text.starts_with('[') || text.starts_with('*') || text.starts_with('(') ? "{}" + text : text;
}

std::string LatexText::code() const { return code(0, glyphs_.size()); }

std::string LatexText::breakable_code() const {
  constexpr double longest_word = 15;
  std::string text;
  double word = 0;
  for (const Glyph& glyph : glyphs_) {
    append_code(text, glyph.code);
    word = glyph.ends_word ? 0 : word + glyph.width;
    const bool breaks_anyway = glyph.code == " " || glyph.code == "-";
    if ((glyph.ends_word && !breaks_anyway) || word > longest_word) text += R"(\allowbreak{})";
  }
  return text;
}

Names LatexText::wrapped(double limit) const {
  Names lines;
  for (std::size_t begin = 0; begin < glyphs_.size();) {
    std::size_t end = begin;
    std::size_t last_word_end = begin;
    for (double used = 0; end < glyphs_.size(); ++end) {
      used += glyphs_[end].width;
      if (used > limit + 1e-6 && end > begin && glyphs_[end].code != " ") break;
      if (glyphs_[end].ends_word) last_word_end = end + 1;
    }
    if (end < glyphs_.size() && last_word_end > begin) end = last_word_end;
    lines.push_back(code(begin, end));
    begin = end;
  }
  return lines;
}

}  // namespace reelmark::report
