#include "report/exhibits.hpp"

#include <set>
#include <unordered_map>

#include "reelmark/core/error.hpp"
#include "report/results/exhibit_files.hpp"

namespace reelmark::report {
namespace {

constexpr std::size_t max_featured = 3;
constexpr std::size_t max_reviews = 32;
constexpr std::size_t max_errors_shown = 12;
constexpr std::size_t max_differences_shown = 6;
constexpr std::size_t max_views_shown = 12;
constexpr std::size_t max_maps = 8;

// The second verdict is null unless two models are compared.
using VerdictPairs = std::vector<std::pair<const Verdict*, const Verdict*>>;

// The most confident come first, and of those the ones whose true class is furthest down.
Gallery most_confident(VerdictPairs videos, std::size_t count) {
  std::ranges::stable_sort(videos, std::greater{}, [](const auto& pair) {
    const auto& [wrong, right] = pair;
    return std::pair(wrong->confidence() + (right != nullptr ? right->confidence() : 0), wrong->place);
  });
  Gallery gallery{.total = videos.size()};
  for (const auto& [wrong, right] : std::span(videos).first(std::min(count, videos.size())))
    gallery.shown.push_back(
        {.wrong = *wrong, .right = right != nullptr ? std::optional(*right) : std::nullopt});
  return gallery;
}

Gallery errors_of(const Predictions& predictions) {
  VerdictPairs errors;
  for (const Verdict& video : predictions.videos) {
    if (!video.is_right()) errors.emplace_back(&video, nullptr);
  }
  return most_confident(std::move(errors), max_errors_shown);
}

Gallery errors_only_of(const Predictions& loser, const Predictions& winner) {
  std::unordered_map<std::string_view, const Verdict*> hits;
  for (const Verdict& video : winner.videos) {
    if (video.is_right()) hits.emplace(video.id, &video);
  }
  VerdictPairs errors;
  for (const Verdict& video : loser.videos) {
    if (const auto hit = hits.find(video.id); !video.is_right() && hit != hits.end())
      errors.emplace_back(&video, hit->second);
  }
  return most_confident(std::move(errors), max_differences_shown);
}

std::optional<Predictions> stored_predictions(const Row& row) {
  try {
    const Json outcomes = row.outcomes_file.empty() ? Json::object() : read_outcomes(row);
    if (outcomes.value("kind", Json()) == "videos") return Predictions(outcomes);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the row's breakdown says what is wrong.
  }
  return std::nullopt;
}

// Every board's first two rows come before any board's third.
std::vector<std::pair<const Board*, const Standing*>> featured_in_turn(const Leaderboard& leaderboard) {
  std::vector<std::pair<const Board*, const Standing*>> first;
  std::vector<std::pair<const Board*, const Standing*>> later;
  for (const Board& board : leaderboard.boards) {
    std::size_t place = 0;
    for (const Standing* standing : featured(board))
      (place++ < 2 ? first : later).emplace_back(&board, standing);
  }
  first.insert(first.end(), later.begin(), later.end());
  return first;
}

}  // namespace

std::vector<const Standing*> featured(const Board& board) {
  const auto latest = std::ranges::max_element(board.standings, {},
                                               [](const Standing& standing) { return standing.row->step; });
  std::vector<const Standing*> chosen;
  for (const Standing& standing : board.standings) {
    if (chosen.size() < max_featured || &standing == &*latest) chosen.push_back(&standing);
  }
  return chosen;
}

Reviews::Reviews(const Leaderboard& leaderboard) {
  std::size_t count = 0;
  for (const auto& [board, standing] : featured_in_turn(leaderboard)) {
    std::optional<Predictions> predictions = stored_predictions(*standing->row);
    if (!predictions) continue;
    is_cut_short = ++count > max_reviews;
    if (is_cut_short) break;
    std::vector<Review>& reviews = by_board[board];
    Review& review =
        reviews.emplace_back(Review{.standing = standing, .predictions = std::move(*predictions)});
    review.errors = errors_of(review.predictions);
    if (reviews.size() == 1) continue;
    review.lost = errors_only_of(review.predictions, reviews[0].predictions);
    review.won = errors_only_of(reviews[0].predictions, review.predictions);
  }
}

std::vector<std::pair<const Row*, const std::string*>> Reviews::pictured() const {
  std::vector<std::pair<const Row*, const std::string*>> videos;
  for (std::size_t place = 0; place < max_errors_shown; ++place) {
    const auto add = [&](const Gallery& gallery, const Review& erring) {
      if (place < gallery.shown.size())
        videos.emplace_back(erring.standing->row, &gallery.shown[place].wrong.id);
    };
    for (const auto& [board, reviews] : by_board) {
      for (const Review& review : reviews) {
        add(review.errors, review);
        add(review.lost, review);
        add(review.won, reviews[0]);
      }
    }
  }
  return videos;
}

RowRefs rows_with_inputs(const Leaderboard& leaderboard, const RowTest& can_show) {
  RowRefs candidates;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& standing : board.standings) candidates.push_back(standing.row);
  }
  // An audited row has the altered orders of its frames to show as well.
  std::ranges::stable_partition(candidates,
                                [](const Row* row) { return row->details.contains("shortcuts"); });
  RowRefs rows;
  std::set<Names> shown;
  for (const Row* row : candidates) {
    const Names key = {row->dataset, view_key(*row)};
    if (rows.size() == max_views_shown || row->view.empty() || shown.contains(key) || !can_show(*row))
      continue;
    shown.insert(key);
    rows.push_back(row);
  }
  return rows;
}

std::vector<const Standing*> rows_with_maps(const Leaderboard& leaderboard, const RowTest& can_show) {
  std::vector<const Standing*> standings;
  std::set<Names> shown;
  for (const auto& [board, standing] : featured_in_turn(leaderboard)) {
    const Row& row = *standing->row;
    const Names key = {row.dataset, row.network_key(), view_key(row)};
    if (standings.size() == max_maps || shown.contains(key) || !can_show(row)) continue;
    shown.insert(key);
    standings.push_back(standing);
  }
  return standings;
}

}  // namespace reelmark::report
