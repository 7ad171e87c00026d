// Charts of the loss and the validation score against the epoch.
#include <fmt/format.h>

#include "report/page/chart.hpp"
#include "report/page/parts.hpp"

namespace reelmark::report {
namespace {

constexpr std::size_t max_training_charts = 32;
constexpr std::size_t max_epochs_shown = 100;

// JSON has null for a value that was not finite.
void add_epoch(Chart& chart, const Standing& standing, const Json& epoch, const Json& value) {
  if (epoch.is_number() && value.is_number())
    chart.lines[standing.name()][epoch] = {.value = value, .low = value, .high = value};
}

// Keeps evenly spaced epochs, with the first and the last.
void thin_out(Chart::Line& line) {
  const std::size_t count = line.size();
  const std::size_t stride = (count + max_epochs_shown - 1) / max_epochs_shown;
  std::size_t place = 0;
  std::erase_if(line, [&](const auto&) {
    const std::size_t own = place++;
    return own % stride != 0 && own + 1 != count;
  });
}

}  // namespace

Json training_charts(const Leaderboard& leaderboard) {
  Json layouts = Json::array();
  for (const Board& board : leaderboard.boards) {
    if (layouts.size() >= max_training_charts) break;
    const std::string title = fmt::format("{}. {}", board.number, board.title);
    Chart losses{.title = title, .x_label = "epoch", .metric = "training loss", .is_loss = true};
    Chart scores{.title = title, .x_label = "epoch", .metric = "validation score"};
    for (const Standing* standing : featured(board)) {
      for (std::size_t epoch = 0; const Json& loss : standing->row->detail("/training/losses"))
        add_epoch(losses, *standing, ++epoch, loss);
      for (const Json& entry : standing->row->detail("/training/validation"))
        add_epoch(scores, *standing, entry.value("epoch", Json()), entry.value("score", Json()));
    }
    for (Chart* chart : {&losses, &scores}) {
      for (auto& [name, line] : chart->lines) thin_out(line);
      if (!chart->lines.empty()) layouts.push_back(chart_layout(*chart));
    }
  }
  return layouts;
}

}  // namespace reelmark::report
