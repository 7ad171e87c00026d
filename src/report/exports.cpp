// The leaderboard as Markdown, LaTeX and CSV.
#include <fmt/ranges.h>

#include "report/escapes.hpp"
#include "report/leaderboard.hpp"
#include "report/results/results.hpp"

namespace reelmark::report {
namespace {

using Escape = std::string (*)(std::string_view);

std::vector<Names> cells_of(const Board& board, Escape escape) {
  std::vector<Names> lines = {{"rank", "model", "architecture"}};
  for (const std::string& title : board.score_titles()) lines[0].push_back(escape(title));
  for (const Standing& standing : board.standings) {
    lines.push_back({standing.rank_text(), escape(standing.name()), escape(standing.row->architecture)});
    for (const std::string& cell : board.score_cells(*standing.row)) lines.back().push_back(cell);
    if (board.views_differ) lines.back().back() = escape(lines.back().back());
  }
  return lines;
}

std::string failure_text(const Row* row) {
  return fmt::format("{} of {} on {}: {}", row->evaluation, row->model, row->dataset, row->error);
}

constexpr const char* scale_note =
    "Rates are in percent, with 95 % intervals. Each table has one protocol and one set of videos.";

}  // namespace

std::string omissions_as_markdown(const Leaderboard& leaderboard) {
  std::string text;
  if (!leaderboard.failed.empty()) text += "\n## Failed rows\n\n";
  for (const Row* row : leaderboard.failed) text += "- " + escape_markdown(failure_text(row)) + '\n';
  if (!leaderboard.skipped.empty()) text += "\n## Skipped\n\n";
  for (const Skipped& entry : leaderboard.skipped) text += "- " + escape_markdown(skip_text(entry)) + '\n';
  return text;
}

std::string omissions_as_latex(const Leaderboard& leaderboard) {
  std::string text;
  for (const Row* row : leaderboard.failed) text += "% Failed: " + escape_latex(failure_text(row)) + '\n';
  for (const Skipped& entry : leaderboard.skipped)
    text += "% Skipped: " + escape_latex(skip_text(entry)) + '\n';
  return text;
}

std::string as_markdown(const Leaderboard& leaderboard) {
  std::string text = fmt::format("# Leaderboard\n\n{}\n", scale_note);
  for (const Board& board : leaderboard.boards) {
    text += fmt::format("\n## {}. {}\n\n{}\n\n", board.number, escape_markdown(board.title),
                        escape_markdown(trimmed(board.protocol + ". " + board.caveat)));
    std::vector<Names> lines = cells_of(board, escape_markdown);
    lines.insert(lines.begin() + 1, Names(lines[0].size(), "---"));
    for (const Names& cells : lines) text += fmt::format("| {} |\n", fmt::join(cells, " | "));
  }
  return text + omissions_as_markdown(leaderboard);
}

std::string as_latex(const Leaderboard& leaderboard) {
  std::string text = fmt::format("% {}\n", scale_note);
  for (const Board& board : leaderboard.boards) {
    text += fmt::format(
        "\n\\begin{{table}}\n\\centering\n\\caption{{{}}}\n\\begin{{tabular}}{{rll{}}}\n\\hline\n",
        escape_latex(
            trimmed(fmt::format("{}. {} ({}). {}", board.number, board.title, board.protocol, board.caveat))),
        std::string(board.score_titles().size(), 'r'));
    const std::vector<Names> lines = cells_of(board, escape_latex);
    for (const Names& cells : lines)
      text += fmt::format("{} \\\\\n{}", fmt::join(cells, " & "), &cells == &lines[0] ? "\\hline\n" : "");
    text += "\\hline\n\\end{tabular}\n\\end{table}\n";
  }
  return text + omissions_as_latex(leaderboard);
}

std::string as_csv(const Leaderboard& leaderboard) {
  std::vector<Json> lines;
  const auto add = [&](const Row* row, const Json& table, const Json& rank) {
    lines.push_back({{"table", table}, {"rank", rank}, {"run", run_label(row->results_file)}});
    lines.back().update(csv_cells(*row));
  };
  for (const Board& board : leaderboard.boards) {
    for (const Standing& standing : board.standings)
      add(standing.row, board.number, standing.rank ? Json(*standing.rank) : Json());
  }
  for (const Row* row : leaderboard.unscored) add(row, {}, {});
  for (const Row* row : leaderboard.failed) add(row, {}, {});
  for (const Skipped& entry : leaderboard.skipped) lines.push_back(csv_cells(entry));
  return results_csv(lines);
}

}  // namespace reelmark::report
