#include "columns.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace reelmark {
namespace {

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string aligned(const std::vector<Names>& lines) {
  std::vector<std::size_t> widths(lines[0].size());
  for (const Names& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], width_of(cells[i]));
  }
  std::string text;
  for (const Names& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      line += cells[i] + std::string(widths[i] - width_of(cells[i]) + 2, ' ');
    }
    text += "  " + trimmed(line) + '\n';
  }
  return text;
}

std::string view_cell(const Json& view) {
  if (view.empty()) return "-";
  const int height = view["crop"][0];
  const int width = view["crop"][1];
  std::string text = fmt::format("{}x{}x{}f@{}", view["clips"].get<int>(), view["crops"].get<int>(),
                                 view["frames"].get<int>(), height);
  if (width != height) text += fmt::format("x{}", width);
  return view.contains("name") ? fmt::format("{} {}", to_plain_text(view["name"]), text) : text;
}

}  // namespace reelmark
