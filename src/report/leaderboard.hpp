#pragma once

#include "report/model_names.hpp"
#include "report/published.hpp"

namespace reelmark::report {

// A row's place on a board.
struct Standing {
  const Row* row = nullptr;
  std::optional<std::size_t> rank;  // Equal scores share a rank. A row that lacks videos of its own has none.
  std::string model;                // From ModelNames, and unique on the board.
  std::string marks;                // Warnings about this row, such as " (partial)".

  std::string name() const { return model + marks; }
  std::string rank_text() const { return rank ? std::to_string(*rank) : "-"; }
};

// The rows that may be ranked together, because they have the same ranking_key().
struct Board {
  std::size_t number = 0;
  std::string evaluation;
  std::string title;
  std::string protocol;
  std::string caveat;               // Why it is separate from another board of the same evaluation.
  Names metrics;                    // The primary metric comes first.
  std::vector<Standing> standings;  // Those without a rank come last.
  bool views_differ = false;

  const Row& best() const { return *standings[0].row; }
  // The columns after the model's: one for each metric, for questions their number and chance, and the view
  // if that differs.
  Names score_titles() const;
  Names score_cells(const Row& row) const;
};

struct Leaderboard {
  // `all` must outlive the leaderboard.
  explicit Leaderboard(const std::vector<StoredRun>& all) : Leaderboard(all, published_for(all)) {}
  Leaderboard(const std::vector<StoredRun>& all, std::vector<Published> papers);

  const std::vector<StoredRun>* runs;
  std::vector<Published> published;  // For the paper's table.
  ModelNames names;
  std::vector<Board> boards;
  RowRefs failed;
  RowRefs unscored;              // Rows without metrics, as on a split whose labels are not public.
  std::vector<Skipped> skipped;  // Only what no run has a row for.
};

std::string as_html(const Leaderboard& leaderboard);
std::string as_markdown(const Leaderboard& leaderboard);
std::string as_csv(const Leaderboard& leaderboard);
std::string as_latex(const Leaderboard& leaderboard);

// The failed and skipped rows, to stand below the tables. In LaTeX they are comments.
std::string omissions_as_markdown(const Leaderboard& leaderboard);
std::string omissions_as_latex(const Leaderboard& leaderboard);

}  // namespace reelmark::report
