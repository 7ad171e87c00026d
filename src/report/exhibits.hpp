#pragma once

#include <functional>
#include <map>

#include "report/leaderboard.hpp"
#include "report/results/predictions.hpp"

// Chooses the rows and videos that the page shows in detail. A run makes pictures and maps of just these.
// Each choice has a limit, so that neither the run's work nor the page grows with a sweep.
namespace reelmark::report {

// A board's best three rows, and its latest checkpoint.
std::vector<const Standing*> featured(const Board& board);

// The most telling of some videos.
struct Gallery {
  struct Entry {
    Verdict wrong;                 // By the model that errs.
    std::optional<Verdict> right;  // By the other, where two are compared.
  };

  std::size_t total = 0;
  std::vector<Entry> shown;
};

// The mistakes of a row that classifies videos.
struct Review {
  const Standing* standing = nullptr;
  Predictions predictions;
  Gallery errors;
  // Beside the board's first review, the videos on which only this row errs, and only that one.
  Gallery lost;
  Gallery won;
};

struct Reviews {
  explicit Reviews(const Leaderboard& leaderboard);

  // The id of each video in a gallery, with the row that errs on it. Every gallery's first video comes before
  // any gallery's second, so that all of them get pictures if time or room is short.
  std::vector<std::pair<const Row*, const std::string*>> pictured() const;

  std::map<const Board*, std::vector<Review>> by_board;
  bool is_cut_short = false;
};

using RowTest = std::function<bool(const Row&)>;

// Rows that show what the network gets, one for each dataset and view. Each has passed `can_show`.
RowRefs rows_with_inputs(const Leaderboard& leaderboard, const RowTest& can_show);
// Rows whose features are mapped, one for each dataset, model and view. Each has passed `can_show`.
std::vector<const Standing*> rows_with_maps(const Leaderboard& leaderboard, const RowTest& can_show);

}  // namespace reelmark::report
