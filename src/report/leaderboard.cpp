#include "report/leaderboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

bool is_feature_file(const Row& row) { return row.view.empty() && row.model == "features"; }

// A feature file's data hash includes the features, which differ by model, so its list hash is used instead.
const std::string& data_hash(const Row& row) {
  return is_feature_file(row) && !row.hashes.list.empty() ? row.hashes.list : row.hashes.data;
}

// Partial rows are ranked only if all rows of the board lack the same videos. Failed requests differ from
// model to model, so a row that has any is never ranked.
bool can_rank(const Row& row, const std::vector<Standing>& peers) {
  if (!row.partial()) return true;
  return !(row.detail("/usage/failed") > 0) && std::ranges::all_of(peers, [&](const Standing& peer) {
    return peer.row->partial() &&
           peer.row->counts.value("scored", Json()) <= row.counts.value("scored", Json());
  });
}

std::string warnings_of(const Standing& standing) {
  const Row& row = *standing.row;
  std::string marks = standing.rank ? "" : " (partial)";
  if (row.leak) marks += row.leak->published ? " (published overlap)" : " (leak)";
  for (const std::string kind : {"filtered", "unread"}) {
    if (const Json& replies = row.detail("/usage/" + kind); replies > 0)
      marks += fmt::format(" ({} {})", to_text(replies), kind);
  }
  return marks + (row.detail("/usage/halved") > 0 ? " (fewer frames)" : "");
}

void rank(Board& board) {
  std::vector<Standing>& standings = board.standings;
  board.metrics = {board.best().primary_metric};
  for (const Metric& metric : board.best().metrics) add_once(board.metrics, metric.name);
  const auto score = [&](const Standing& standing) { return standing.row->signed_value(board.metrics[0]); };
  std::map<std::string, int> uses;
  for (Standing& standing : standings) {
    if (can_rank(*standing.row, standings)) standing.rank = 1;
    standing.model = is_feature_file(*standing.row) ? standing.row->dataset : standing.row->model;
    ++uses[standing.model];
  }
  std::ranges::stable_sort(standings, std::greater{}, [&](const Standing& standing) {
    return std::pair(standing.rank, standing.rank ? score(standing) : 0);
  });
  for (std::size_t i = 0; i < standings.size(); ++i) {
    Standing& standing = standings[i];
    if (standing.rank && i > 0)
      standing.rank = score(standing) == score(standings[i - 1]) ? standings[i - 1].rank : i + 1;
    if (uses[standing.model] > 1) standing.model += " (" + run_label(standing.row->results_file) + ")";
    standing.marks = warnings_of(standing);
  }
}

void describe(Board& board, const std::vector<Board>& all) {
  const Row& row = board.best();
  std::vector<const Json*> others;
  for (const Board& other : all) {
    const Row& peer = other.best();
    if (peer.task != row.task || peer.dataset != row.dataset) continue;
    // Two recipes differ in too many settings to list in a title.
    const bool same_recipe = peer.setting("recipe") == row.setting("recipe");
    if (same_recipe) others.push_back(&peer.settings);
    if (&other == &board || !board.caveat.empty() || peer.evaluation != row.evaluation) continue;
    if (same_recipe && peer.settings != row.settings) continue;
    const char* cause = same_recipe ? "view differs" : "recipe differs";
    board.caveat = fmt::format("Not ranked with table {}: the {}.", other.number,
                               peer.hashes.protocol == row.hashes.protocol ? "videos differ" : cause);
  }
  const std::string point = sweep_point(row.settings, others);
  board.title = fmt::format("{} on {}{}{}{}", row.evaluation, row.dataset, point.empty() ? "" : ": ", point,
                            row.partial() ? " (partial)" : "");
  board.protocol = row.task;
  for (const char* key : {"recipe", "train_samples", "ways", "shots", "episodes", "matcher", "select",
                          "tracker", "evaluator", "boxes", "boxes_from", "reader", "frames"}) {
    if (row.settings.contains(key))
      board.protocol += fmt::format(", {} {}", key, to_plain_text(row.setting(key)));
  }
  if (!row.view.empty()) board.protocol += ", view " + view_cell(row.view);
  board.protocol += fmt::format("; {} of {} {} scored; protocol {:.8}, data {:.8}", count_cell(row, "scored"),
                                count_cell(row, "listed"), scores_questions(row) ? "items" : "videos",
                                row.hashes.protocol, data_hash(row));
}

}  // namespace

Names Board::score_titles() const {
  Names titles = metrics;
  if (scores_questions(best())) titles.insert(titles.end(), {"n", "chance"});
  return titles;
}

Names Board::score_cells(const Row& row) const {
  const bool questions = scores_questions(best());
  Names cells;
  for (const std::string& metric : metrics)
    cells.push_back(metric_cell(row, metric, questions || cells.empty()));
  if (questions) cells.insert(cells.end(), {count_cell(row, "scored"), percent_text(row.detail("/chance"))});
  return cells;
}

Leaderboard::Leaderboard(const std::vector<StoredRun>& all) : runs(&all) {
  const RowRefs rows = all_rows(all);
  std::map<Names, std::size_t> indices;
  for (const Row* row : distinct_rows(rows)) {
    if (row->failed() || row->metrics.empty()) {
      (row->failed() ? failed : unscored).push_back(row);
      continue;
    }
    const auto [index, is_new] = indices.emplace(Names{row->hashes.protocol, data_hash(*row)}, boards.size());
    if (is_new) boards.push_back({.number = boards.size() + 1});
    boards[index->second].standings.push_back({row});
  }
  for (Board& board : boards) rank(board);
  for (Board& board : boards) describe(board, boards);

  for (const StoredRun& run : all) {
    for (const Skipped& entry : run.skipped) {
      const auto covers = [&](const Row* row) {
        return row->evaluation == entry.evaluation && (entry.model.empty() || entry.model == row->model) &&
               (entry.dataset.empty() || entry.dataset == row->dataset);
      };
      if (std::ranges::none_of(rows, covers) && std::ranges::count(skipped, entry) == 0)
        skipped.push_back(entry);
    }
  }
}

}  // namespace reelmark::report
