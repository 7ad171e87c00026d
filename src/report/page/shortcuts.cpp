#include "report/results/shortcuts.hpp"

#include "report/columns.hpp"
#include "report/page/parts.hpp"

namespace reelmark::report {
namespace {

// `audit` is a row's, or that of one of its classes. A drop is in bold if its interval excludes 0.
Json audit_row(const std::string& name, double value, const Json& audit, const Json& last_cell) {
  Json cells = {text_cell(name), number_cell(value, percent_text(value))};
  for (const std::string& shortcut : shortcut_names) {
    const Json& loss = audit.at(shortcut);
    cells.emplace_back(number_cell(loss.at("drop"), drop_cell(loss)))["bold"] = loss.at("low") > 0;
  }
  cells.push_back(last_cell);
  return cells;
}

}  // namespace

Json shortcut_audits(const Leaderboard& leaderboard) {
  Json audits = Json::array();
  for (const Board& board : leaderboard.boards) {
    Json data = {{"title", board.title}, {"metric", board.metrics[0]}, {"by_class", Json::array()}};
    for (const Standing& standing : board.standings) {
      const Json& audit = standing.row->detail("/shortcuts");
      if (audit.is_null()) continue;
      Json unsolved = text_cell(audit.contains("unsolved")
                                    ? to_text(audit["unsolved"]) + " of " + to_text(audit.at("videos"))
                                    : "-");
      unsolved["tip"] = audit.value("list_file", "");
      data["rows"].push_back(audit_row(standing.name(), standing.row->primary().value, audit, unsolved));
      Json rows;
      for (const Json& entry : standing.row->detail("/shortcuts/classes")) {
        const Json& videos = entry.at("videos");
        rows.push_back(
            audit_row(entry.at("name"), entry.at("value"), entry, number_cell(videos, to_text(videos))));
      }
      if (!rows.empty()) data["by_class"].push_back({{"name", standing.name()}, {"rows", std::move(rows)}});
    }
    if (data.contains("rows")) audits.push_back(std::move(data));
  }
  return audits;
}

}  // namespace reelmark::report
