#include "report/columns.hpp"
#include "report/page/parts.hpp"

namespace reelmark {
namespace {

// Whole numbers are counts, and the others are on the scale of the row's metric.
Markup breakdown_cell(const Json& value, const std::string& metric) {
  if (!value.is_number()) return element("td", value.is_null() ? "-" : to_plain_text(value));
  return number_cell(value, value.is_number_float() ? figure(metric, value) : to_text(value));
}

Markup breakdown(const std::string& title, const Json& entries, const std::string& metric) {
  Json columns = Json::object();
  for (const Json& entry : entries) columns.update(entry);
  Names titles;
  for (const auto& column : columns.items())
    titles.push_back(column.key() == "name" ? title : (column.key() == "value" ? metric : column.key()));
  Markup rows;
  for (const Json& entry : entries) {
    Markup cells;
    for (const auto& column : columns.items())
      cells += breakdown_cell(entry.value(column.key(), Json()), metric);
    rows += element("tr", cells);
  }
  return rows.empty() ? rows : table(titles, rows);
}

}  // namespace

Markup breakdowns(const Standing& row) {
  Markup all;
  for (const Json& warning : row.row->value("/scorer/warnings"_json_pointer, Json::array()))
    all += element("p", {{"class", "caveat"}}, to_plain_text(warning));
  for (const auto& [title, entries] : row["breakdowns"].items())
    all += breakdown(title, entries, row.text("primary_metric"));
  return all;
}

}  // namespace reelmark
