// The paper's table as the data of templates/paper_table.html.
#include <fmt/ranges.h>

#include "report/paper/table.hpp"

namespace reelmark::report {

Json table_as_page_data(const PaperTable& table) {
  if (table.columns.empty()) return {};
  const Footnotes footnotes(table);
  const auto marked = [&](const std::string& text, const Names& notes) {
    return Json{
        {"text", text}, {"marks", footnotes.marks(notes)}, {"tip", fmt::to_string(fmt::join(notes, " "))}};
  };
  Json data = {{"caption", table.caption()}, {"notes", Json::array()}};
  for (std::size_t first = 0; first < table.columns.size(); first = table.group_end(first))
    data["groups"].push_back(
        {{"text", table.columns[first].group}, {"span", table.group_end(first) - first}});
  for (const PaperTable::Column& column : table.columns)
    data["columns"].emplace_back(marked(column.title, column.notes))["subtitles"] = table.subtitles(column);

  std::string source;
  for (const PaperTable::Line& line : table.lines) {
    Json& entry = data["lines"].emplace_back(marked(line.model, line.notes));
    entry["new_source"] = std::exchange(source, line.source) != line.source ? line.source : "";
    for (const PaperTable::Cell& cell : line.cells) {
      entry["cells"]
          .emplace_back(marked(cell.text(), cell.notes))
          .update({{"interval", cell.interval()}, {"status", cell.status_name()}});
    }
  }
  for (const std::string& note : footnotes.all()) data["notes"].push_back(marked(note, {note}));
  for (const std::string& remark : table.remarks) data["notes"].push_back(marked(remark, {}));
  return data;
}

}  // namespace reelmark::report
