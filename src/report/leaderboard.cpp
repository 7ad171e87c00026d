#include "report/leaderboard.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

// Partial rows are ranked only if all rows of the board lack the same videos. Failed requests differ from
// model to model, so a row that has any is never ranked.
void mark_ranked(std::vector<Standing>& standings) {
  const auto scored = [](const Standing& standing) { return standing.row->counts.value("scored", Json()); };
  const bool all_partial = std::ranges::all_of(standings, &Row::partial, &Standing::row);
  Json max_scored;
  for (const Standing& standing : standings) {
    if (max_scored < scored(standing)) max_scored = scored(standing);
  }
  for (Standing& standing : standings) {
    const Row& row = *standing.row;
    if (!row.partial() ||
        (all_partial && scored(standing) == max_scored && !(row.detail("/usage/failed") > 0)))
      standing.rank = 1;
  }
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

// Rows may still share a name if they differ in their precision, their saved probe or a baseline's files.
void name_standings(std::vector<Standing>& standings, const ModelNames& names) {
  const auto extend_repeated = [&](const std::function<std::string(const Row&)>& label) {
    std::map<std::string, int> uses;
    for (const Standing& standing : standings) ++uses[standing.model];
    for (Standing& standing : standings) {
      if (uses[standing.model] > 1) standing.model += " (" + label(*standing.row) + ")";
    }
  };
  for (Standing& standing : standings) standing.model = names.name(*standing.row);
  extend_repeated([](const Row& row) { return run_label(row.results_file); });
  extend_repeated(&Row::evaluation);
}

void rank(Board& board) {
  std::vector<Standing>& standings = board.standings;
  board.metrics = {board.best().primary_metric};
  for (const Metric& metric : board.best().metrics) add_once(board.metrics, metric.name);
  const auto score = [&](const Standing& standing) { return standing.row->signed_value(board.metrics[0]); };
  mark_ranked(standings);
  std::ranges::stable_sort(standings, std::greater{}, [&](const Standing& standing) {
    return std::pair(standing.rank, standing.rank ? score(standing) : 0);
  });
  for (std::size_t i = 0; i < standings.size(); ++i) {
    Standing& standing = standings[i];
    if (standing.rank && i > 0)
      standing.rank = score(standing) == score(standings[i - 1]) ? standings[i - 1].rank : i + 1;
    standing.marks = warnings_of(standing);
  }
}

// Evaluations that differ only in their view share a board.
std::string evaluations_of(const Board& board) {
  std::set<std::string> names;
  for (const Standing& standing : board.standings) names.insert(standing.row->evaluation);
  return fmt::to_string(fmt::join(names, " / "));
}

// Indexes the boards by what they share, so that none need be compared with all the others.
class RelatedBoards {
 public:
  explicit RelatedBoards(const std::vector<Board>& boards) {
    for (const Board& board : boards) {
      const Row& row = board.best();
      sweeps_[sweep_key(row)].add(row.settings);
      if (Pair& recipes = by_recipe_[evaluation_key(row, {})];
          recipes.empty() || (recipes.size() == 1 && !has_recipe_of(*recipes[0], row)))
        recipes.push_back(&board);
      if (Pair& twins = by_settings_[evaluation_key(row, row.settings)]; twins.size() < 2)
        twins.push_back(&board);
    }
  }

  std::string sweep_point(const Row& row) const { return sweeps_.at(sweep_key(row)).point(row.settings); }

  // Names the first other board of the evaluation that has another recipe, or the same settings.
  std::string caveat(const Board& board) const {
    const Row& row = board.best();
    std::vector<const Board*> others;
    for (const Board* other : by_recipe_.at(evaluation_key(row, {}))) {
      if (!has_recipe_of(*other, row)) others.push_back(other);
    }
    for (const Board* other : by_settings_.at(evaluation_key(row, row.settings))) {
      if (other != &board) others.push_back(other);
    }
    if (others.empty()) return "";
    const Board& other = *std::ranges::min(others, {}, &Board::number);
    return fmt::format("Not ranked with table {}: the {}.", other.number,
                       has_recipe_of(other, row) ? "videos differ" : "recipe differs");
  }

 private:
  using Pair = std::vector<const Board*>;

  // Two recipes differ in too many settings to list in a title.
  static Names sweep_key(const Row& row) { return {row.task, row.dataset, to_text(row.setting("recipe"))}; }
  static Names evaluation_key(const Row& row, const Json& settings) {
    return {row.task, row.dataset, row.evaluation, to_text(settings)};
  }
  static bool has_recipe_of(const Board& board, const Row& row) {
    return board.best().setting("recipe") == row.setting("recipe");
  }

  std::map<Names, Sweep> sweeps_;
  std::map<Names, Pair> by_recipe_;    // An evaluation's first board, and its first with another recipe.
  std::map<Names, Pair> by_settings_;  // The first two boards with these settings.
};

void describe(Board& board, const RelatedBoards& related) {
  const Row& row = board.best();
  board.caveat = related.caveat(board);
  const std::string point = related.sweep_point(row);
  board.evaluation = evaluations_of(board);
  board.views_differ = std::ranges::any_of(board.standings, [&](const Standing& standing) {
    return view_text(standing.row->view) != view_text(row.view);
  });
  board.title = fmt::format("{} on {}{}{}{}", board.evaluation, row.dataset, point.empty() ? "" : ": ", point,
                            row.partial() ? " (partial)" : "");
  board.protocol = row.task;
  for (const char* key : {"recipe", "train_samples", "folds", "draw", "ways", "shots", "episodes", "matcher",
                          "select", "tracker", "evaluator", "boxes", "boxes_from", "reader", "frames"}) {
    if (row.settings.contains(key))
      board.protocol += fmt::format(", {} {}", key, to_plain_text(row.setting(key)));
  }
  if (!row.view.empty() && !board.views_differ) board.protocol += ", view " + view_cell(row.view);
  board.protocol += fmt::format("; {} of {} {} scored; settings {:.8}, data {:.8}", count_cell(row, "scored"),
                                count_cell(row, "listed"), scores_questions(row) ? "items" : "videos",
                                settings_hash(row), data_hash(row));
}

}  // namespace

Names Board::score_titles() const {
  Names titles = metrics;
  if (scores_questions(best())) titles.insert(titles.end(), {"n", "chance"});
  if (views_differ) titles.emplace_back("view");
  return titles;
}

Names Board::score_cells(const Row& row) const {
  const bool questions = scores_questions(best());
  Names cells;
  for (const std::string& metric : metrics)
    cells.push_back(metric_cell(row, metric, questions || cells.empty()));
  if (questions) cells.insert(cells.end(), {count_cell(row, "scored"), percent_text(row.detail("/chance"))});
  if (views_differ) cells.push_back(view_text(row.view));
  return cells;
}

Leaderboard::Leaderboard(const std::vector<StoredRun>& all, std::vector<Published> papers)
    : runs(&all), published(std::move(papers)) {
  const RowRefs rows = all_rows(all);
  const RowRefs distinct = distinct_rows(rows);
  names = ModelNames(distinct);
  std::map<Names, std::size_t> indices;
  for (const Row* row : distinct) {
    if (row->failed() || row->metrics.empty()) {
      (row->failed() ? failed : unscored).push_back(row);
      continue;
    }
    const auto [index, is_new] = indices.emplace(ranking_key(*row), boards.size());
    if (is_new) boards.push_back({.number = boards.size() + 1});
    boards[index->second].standings.push_back({row});
  }
  for (Board& board : boards) {
    name_standings(board.standings, names);
    rank(board);
  }
  const RelatedBoards related(boards);
  for (Board& board : boards) describe(board, related);

  // An entry without a model or a dataset stands for all of them.
  std::set<Names> covered;
  for (const Row* row : rows) {
    for (const std::string& model : Names{row->model, ""})
      covered.insert({Names{row->evaluation, model, row->dataset}, Names{row->evaluation, model, ""}});
  }
  std::set<Names> listed;
  for (const StoredRun& run : all) {
    for (const Skipped& entry : run.skipped) {
      if (!covered.contains({entry.evaluation, entry.model, entry.dataset}) &&
          listed.insert({entry.evaluation, entry.task, entry.model, entry.dataset, entry.reason}).second)
        skipped.push_back(entry);
    }
  }
}

}  // namespace reelmark::report
