#include "report/leaderboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/columns.hpp"

namespace reelmark {
namespace {

bool is_of_features(const StoredRow& row) { return row["view"].empty() && row["model"] == "features"; }

// A feature file's data hash covers its values, which there are the model's part.
std::string data_of(const StoredRow& row) {
  return is_of_features(row) && !row.hash("list").empty() ? row.hash("list") : row.hash("data");
}

bool is_partial(const StoredRow& row) { return row["status"] == "partial"; }

// Partial rows are ranked only where all of a board's lack the same videos, which its data hash stands for.
// Failed requests are each model's own.
bool has_equal_terms(const StoredRow& row, const std::vector<Standing>& peers) {
  if (!is_partial(row)) return true;
  return row.row->value("/usage/failed"_json_pointer, 0) == 0 &&
         std::ranges::all_of(peers, [&](const Standing& peer) {
           return is_partial(peer) && peer["counts"].at("scored") <= row["counts"].at("scored");
         });
}

void rank(Board& board) {
  std::vector<Standing>& rows = board.standings;
  board.metrics = {rows[0].text("primary_metric")};
  for (const auto& metric : rows[0]["metrics"].items()) {
    if (metric.key() != board.metrics[0]) board.metrics.push_back(metric.key());
  }
  const auto score = [&](const Standing& row) { return row.merit(board.metrics[0]); };
  for (Standing& row : rows) {
    if (has_equal_terms(row, rows)) row.rank = 1;
  }
  std::ranges::stable_sort(rows, std::greater{}, [&](const Standing& row) {
    return std::pair(row.rank, row.rank ? score(row) : 0);
  });
  std::map<std::string, int> uses;
  for (Standing& row : rows) ++uses[row.name = row.text(is_of_features(row) ? "dataset" : "model")];
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].rank && i > 0) rows[i].rank = score(rows[i]) == score(rows[i - 1]) ? rows[i - 1].rank : i + 1;
    if (uses[rows[i].name] > 1) rows[i].name += " (" + rows[i].run->label() + ")";
    if (!rows[i].rank) rows[i].marks += " (partial)";
    if (rows[i].row->contains("leak"))
      rows[i].marks +=
          rows[i].row->value("/leak/published"_json_pointer, false) ? " (published overlap)" : " (leak)";
    for (const char* kind : {"filtered", "unread"}) {
      if (const int replies = rows[i].row->value("/usage"_json_pointer / kind, 0); replies > 0)
        rows[i].marks += fmt::format(" ({} {})", replies, kind);
    }
    if (rows[i].row->value("/usage/halved"_json_pointer, 0) > 0) rows[i].marks += " (fewer frames)";
    rows[i].name += rows[i].marks;
  }
}

void describe(Board& board, const std::vector<Board>& all) {
  const Standing& row = board.standings[0];
  std::vector<const Json*> others;
  for (const Board& other : all) {
    const Standing& peer = other.standings[0];
    if (peer["task"] != row["task"] || peer["dataset"] != row["dataset"]) continue;
    // A recipe's name stands for its keys.
    if (peer["settings"].value("recipe", "") == row["settings"].value("recipe", ""))
      others.push_back(&peer["settings"]);
    if (&other == &board || !board.caveat.empty() || peer["evaluation"] != row["evaluation"]) continue;
    const bool same_settings = peer["settings"] == row["settings"];
    if (!same_settings && peer["settings"].value("recipe", "") == row["settings"].value("recipe", ""))
      continue;
    const char* cause = same_settings ? "view differs" : "recipe differs";
    board.caveat = fmt::format("Not ranked with table {}: the {}.", other.number,
                               peer.hash("protocol") == row.hash("protocol") ? "videos differ" : cause);
  }
  const std::string point = sweep_point(row["settings"], others);
  board.title = fmt::format("{} on {}{}{}{}", row.text("evaluation"), row.text("dataset"),
                            point.empty() ? "" : ": ", point, is_partial(row) ? " (partial)" : "");
  board.protocol = row.text("task");
  for (const char* key : {"recipe", "train_samples", "ways", "shots", "episodes", "matcher", "select",
                          "tracker", "evaluator", "boxes", "boxes_from", "reader", "frames"}) {
    if (row["settings"].contains(key))
      board.protocol += fmt::format(", {} {}", key, to_plain_text(row["settings"][key]));
  }
  if (!row["view"].empty()) board.protocol += ", view " + view_cell(row["view"]);
  board.protocol +=
      fmt::format("; {} of {} {} scored; protocol {:.8}, data {:.8}", to_text(row["counts"].at("scored")),
                  to_text(row["counts"].at("listed")), board.is_of_questions() ? "items" : "videos",
                  row.hash("protocol"), data_of(row));
}

}  // namespace

Names Board::last_cells(const Standing& row) const {
  return is_of_questions() ? Names{to_text(row["counts"].at("scored")), figure("", row["chance"])} : Names();
}

Leaderboard::Leaderboard(const std::vector<StoredRun>& all) : runs(&all) {
  std::map<Names, std::size_t> places;
  for (const StoredRow& row : distinct_rows(all)) {
    if (row.failed() || row.is_unscored()) {
      (row.failed() ? failed : unscored).push_back(row);
      continue;
    }
    const auto [place, is_new] = places.emplace(Names{row.hash("protocol"), data_of(row)}, boards.size());
    if (is_new) boards.push_back({.number = boards.size() + 1});
    boards[place->second].standings.push_back({row});
  }
  for (Board& board : boards) rank(board);
  for (Board& board : boards) describe(board, boards);
}

std::string score_text(const StoredRow& row, const std::string& metric, bool with_interval) {
  if (!row["metrics"].contains(metric)) return "-";
  const int digits = row["task"] == "few_shot" ? 2 : 1;
  const auto shown = [&](const char* part) { return figure(metric, row.value(metric, part), digits); };
  return with_interval ? fmt::format("{} [{}, {}]", shown("value"), shown("low"), shown("high"))
                       : shown("value");
}

}  // namespace reelmark
