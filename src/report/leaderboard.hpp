#pragma once

#include "report/results/stored_run.hpp"
#include "core/text.hpp"

namespace reelmark {

struct Standing : StoredRow {
  std::optional<std::size_t> rank;  // Equal scores share one. A row that lacks what another has gets none.
  std::string name;   // The model's, or for a feature file the dataset's, with the run's where it recurs.
  std::string marks;  // The end of the name that tells of this row alone, such as " (partial)".

  std::string rank_text() const { return rank ? std::to_string(*rank) : "-"; }
};

// The rows that may be ranked together: one protocol on the same data.
struct Board {
  std::size_t number = 0;
  std::string title;
  std::string protocol;
  std::string caveat;               // What sets it apart from a board that asks the same.
  Names metrics;                    // The primary one first.
  std::vector<Standing> standings;  // Those without a rank last.

  bool is_of_questions() const { return standings[0]["task"] == "benchcheck"; }
  // A set of questions has intervals for all its metrics, and ends with these columns.
  bool shows_interval(const std::string& metric) const { return metric == metrics[0] || is_of_questions(); }
  Names last_titles() const { return is_of_questions() ? Names{"n", "chance"} : Names(); }
  Names last_cells(const Standing& row) const;
};

struct Leaderboard {
  // `runs` must outlive it.
  explicit Leaderboard(const std::vector<StoredRun>& all);

  const std::vector<StoredRun>* runs;
  std::vector<Board> boards;
  std::vector<StoredRow> failed;
  std::vector<StoredRow> unscored;
};

// "72.0 [58.3, 82.5]", or the value alone.
std::string score_text(const StoredRow& row, const std::string& metric, bool with_interval);

std::string as_html(const Leaderboard& leaderboard);
std::string as_markdown(const Leaderboard& leaderboard);
std::string as_csv(const Leaderboard& leaderboard);
std::string as_latex(const Leaderboard& leaderboard);

}  // namespace reelmark
