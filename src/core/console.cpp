#include "core/console.hpp"

#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unicode/uchar.h>
#include <unistd.h>

#include <boost/nowide/utf/utf.hpp>
#include <cstdio>
#include <cstdlib>

namespace reelmark {
namespace {

struct Glyph {
  std::string_view bytes;
  std::size_t columns = 1;
};

// Removes the first character from `text`.
Glyph take_glyph(std::string_view& text) {
  namespace utf = boost::nowide::utf;
  auto end = text.begin();
  const utf::code_point decoded = utf::utf_traits<char>::decode(end, text.end());
  const std::string_view bytes(text.begin(), end);
  text.remove_prefix(bytes.size());
  const auto character = static_cast<UChar32>(decoded);
  if (decoded == utf::illegal || decoded == utf::incomplete || u_isISOControl(character) != 0) return {"?"};
  constexpr UChar32 emoji_selector = 0xFE0F;  // It widens the character before it.
  if (character == emoji_selector) return {bytes};
  if ((U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) return {bytes, 0};
  const int width = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
  return {bytes, width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2U : 1U};
}

// Serial lines and some containers report a size of 0.
winsize terminal_size() {
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 1 && size.ws_row > 1 ? size : winsize{.ws_row = 24, .ws_col = 80};
}

void write_to_stderr(const std::string& bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stderr); }

}  // namespace

std::size_t display_width(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) columns += take_glyph(text).columns;
  return columns;
}

std::string shortened(std::string_view text, std::size_t columns) {
  const std::string ending(display_width(text) > columns ? std::min<std::size_t>(3, columns) : 0, '.');
  std::string kept;
  for (std::size_t used = ending.size(); !text.empty();) {
    const Glyph glyph = take_glyph(text);
    used += glyph.columns;
    if (used > columns) break;
    kept += glyph.bytes;
  }
  return kept + ending;
}

// Terminals differ in what they do after the last column, so it stays empty.
std::size_t Console::footer_width() {
  const char* type = std::getenv("TERM");
  const bool moves_cursor = type == nullptr || std::string_view(type) != "dumb";
  return moves_cursor && ::isatty(STDERR_FILENO) != 0 ? terminal_size().ws_col - 1 : 0;
}

void Console::set_footer(Names lines) {
  if (lines == footer_) return;
  footer_ = std::move(lines);
  write_to_stderr(drawn_footer());
}

void Console::print(std::string_view lines) const {
  write_to_stderr(footer_.empty() ? std::string(lines) : fmt::format("\r\033[J{}{}", lines, drawn_footer()));
}

// The cursor rests at the footer's start, from where all of it can be erased even after a narrower window has
// wrapped its lines.
std::string Console::drawn_footer() const {
  const winsize size = terminal_size();
  Names lines;
  for (const std::string& line : footer_) {
    if (lines.size() + 1 < size.ws_row) lines.push_back(shortened(line, size.ws_col - 1));
  }
  const std::string back_up = lines.size() > 1 ? fmt::format("\033[{}A", lines.size() - 1) : "";
  return fmt::format("\r{}\033[J\r{}", fmt::join(lines, "\033[K\n"), back_up);
}

}  // namespace reelmark
