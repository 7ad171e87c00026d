#include "report/results/shortcuts.hpp"
#include <fmt/format.h>
#include "report/columns.hpp"
#include "report/page/parts.hpp"

namespace reelmark {

namespace {

// `found` is a row's audit, or that of one of its classes.
Markup audit_cells(const std::string& name, double value, const Json& found) {
  Markup cells = element("td", name) + number_cell(value, figure("", value));
  for (const std::string& shortcut : shortcut_names) {
    const Json& loss = found.at(shortcut);
    const Markup text = drop_cell(loss);
    cells += number_cell(loss.at("drop"), loss.at("low") > 0 ? element("strong", text) : text);
  }
  return cells;
}

Markup audit_table(const std::string& first, const std::string& metric, const std::string& last,
                   const Markup& rows) {
  return table({first, metric, "lost with a single frame", "lost when shuffled", "lost when reversed", last},
               rows);
}

Markup board_audit(const Board& board) {
  const std::string& metric = board.metrics[0];
  Markup rows;
  Markup classes;
  for (const Standing& row : board.standings) {
    if (!row.row->contains("shortcuts")) continue;
    const Json& found = row["shortcuts"];
    const std::string unsolved =
        found.contains("unsolved")
            ? fmt::format("{} of {}", to_text(found["unsolved"]), to_text(found.at("videos")))
            : "-";
    rows += element("tr", audit_cells(row.name, row.value(metric), found) +
                              element("td", {{"title", found.value("list_file", "")}}, unsolved));
    Markup own;
    for (const Json& entry : found.value("classes", Json::array()))
      own += element("tr", audit_cells(entry.at("name"), entry.at("value"), entry) +
                               number_cell(entry.at("videos"), to_text(entry["videos"])));
    if (!own.empty())
      classes += element("details", element("summary", row.name + ", by class") +
                                        audit_table("class", metric, "videos", own));
  }
  if (rows.empty()) return rows;
  return element("article", element("h3", board.title) +
                                audit_table("model", metric, "videos that none solves", rows) + classes);
}

}  // namespace

Markup shortcuts(const Leaderboard& leaderboard) {
  Markup all;
  for (const Board& board : leaderboard.boards) all += board_audit(board);
  if (all.empty()) return all;
  return element("p", {{"class", "remark"}},
                 "The points that are lost when the scored videos are altered, with paired 95 % intervals, "
                 "in bold where they exclude 0. "
                 "What a single frame loses needs motion; what shuffling or reversing loses needs order.") +
         all;
}

}  // namespace reelmark
