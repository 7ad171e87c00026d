// The paper's table as Markdown and CSV.
#include <fmt/ranges.h>

#include <algorithm>

#include "core/csv.hpp"
#include "report/columns.hpp"
#include "report/escapes.hpp"
#include "report/paper/table.hpp"

namespace reelmark::report {
namespace {

// Unlike <sup>, these also read well in a terminal.
std::string superscript(const std::string& marks) {
  constexpr std::array letters = {"ᵃ", "ᵇ", "ᶜ", "ᵈ", "ᵉ", "ᶠ", "ᵍ", "ʰ", "ⁱ", "ʲ", "ᵏ", "ˡ", "ᵐ",
                                  "ⁿ", "ᵒ", "ᵖ", "",  "ʳ", "ˢ", "ᵗ", "ᵘ", "ᵛ", "ʷ", "ˣ", "ʸ", "ᶻ"};
  std::string text;
  for (const char mark : marks) text += mark == ',' ? " " : letters.at(mark - 'a');
  return text;
}

std::string joined(Names parts, std::string_view separator) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, separator));
}

std::string markdown_cell(const PaperTable::Cell& cell, const Footnotes& footnotes) {
  std::string emphasis;
  if (cell.status == PaperTable::Status::best) emphasis = "**";
  if (cell.status == PaperTable::Status::unranked) emphasis = "*";
  return joined({emphasis + escape_markdown(cell.text()) + emphasis, cell.interval(),
                 superscript(footnotes.marks(cell.notes))},
                " ");
}

std::string markdown_grid(const PaperTable& table, const Footnotes& footnotes, bool shows_groups) {
  const bool has_sources = !table.lines.back().source.empty();
  const auto marked = [&](const std::string& text, const Names& notes) {
    return joined({escape_markdown(text), superscript(footnotes.marks(notes))}, " ");
  };
  std::vector<Names> lines = {{"model"}};
  if (has_sources) lines[0].emplace_back("source");
  for (const PaperTable::Column& column : table.columns) {
    const std::string title = joined({shows_groups ? column.group : "", column.title}, ": ");
    lines[0].push_back(marked(joined({title, joined(table.subtitles(column), ", ")}, ", "), column.notes));
  }
  lines.emplace_back(lines[0].size(), "---");
  for (const PaperTable::Line& line : table.lines) {
    Names& cells = lines.emplace_back(Names{marked(line.model, line.notes)});
    if (has_sources)
      cells.push_back(line.source.empty() ? "evaluated here" : "published: " + escape_markdown(line.source));
    for (const PaperTable::Cell& cell : line.cells) cells.push_back(markdown_cell(cell, footnotes));
  }
  std::string text;
  for (const Names& cells : padded(lines)) text += fmt::format("| {} |\n", fmt::join(cells, " | "));
  return text;
}

}  // namespace

std::string table_as_markdown(const PaperTable& table) {
  std::string text = escape_markdown(table.caption()) + '\n';
  if (!table.columns.empty()) {
    // A group that all columns share is said once.
    const bool has_one_group = table.group_end(0) == table.columns.size();
    if (has_one_group)
      text = fmt::format("**{}.** {}", escape_markdown(trimmed(table.columns[0].group)), text);
    const Footnotes footnotes(table);
    text += '\n' + markdown_grid(table, footnotes, !has_one_group);
    if (!footnotes.all().empty() || !table.remarks.empty()) text += '\n';
    for (const std::string& note : footnotes.all())
      text += fmt::format("- {} {}\n", superscript(footnotes.marks({note})), escape_markdown(note));
    for (const std::string& remark : table.remarks) text += "- " + escape_markdown(remark) + '\n';
  }
  return text + omissions_as_markdown(*table.leaderboard);
}

std::string table_as_csv(const PaperTable& table) {
  Names header = {"model", "source"};
  Names further;
  for (const PaperTable::Column& column : table.columns) {
    header.push_back(joined({column.group + ": " + column.title, column.detail, column.metric}, ", "));
    for (const char* part : {"low", "high", "status", "notes"})
      further.push_back(header.back() + ", " + part);
  }
  header.insert(header.end(), further.begin(), further.end());
  header.emplace_back("remarks");
  std::string text = csv_line(header);
  for (const PaperTable::Line& line : table.lines) {
    Names cells = {line.model, line.source};
    for (const PaperTable::Cell& cell : line.cells) cells.push_back(cell.figure);
    for (std::size_t i = 0; i < line.cells.size(); ++i) {
      const PaperTable::Cell& cell = line.cells[i];
      const std::string notes = joined(
          {joined(table.columns[i].notes, " "), joined(line.notes, " "), joined(cell.notes, " ")}, " ");
      cells.insert(cells.end(), {cell.low, cell.high, cell.status_name(), cell.figure.empty() ? "" : notes});
    }
    cells.push_back(line.source.empty() ? "" : joined(table.remarks, " "));
    text += csv_line(cells);
  }
  return text;
}

}  // namespace reelmark::report
