// The leaderboard as Markdown, LaTeX and CSV.
#include <fmt/ranges.h>

#include <map>

#include "report/leaderboard.hpp"
#include "report/results/results.hpp"
#include "report/results/skipped.hpp"

namespace reelmark {
namespace {

using Escape = std::string (*)(std::string_view);

std::string for_markdown(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view(R"(\`*_[]<>|&#~$!)").find(character) != std::string_view::npos) escaped += '\\';
    escaped += std::iscntrl(static_cast<unsigned char>(character)) != 0 ? ' ' : character;
  }
  return escaped;
}

std::string for_latex(std::string_view text) {
  static const std::map<char, std::string> commands = {{'\\', "textbackslash"}, {'^', "textasciicircum"},
                                                       {'~', "textasciitilde"}, {'<', "textless"},
                                                       {'>', "textgreater"},    {'|', "textbar"}};
  std::string escaped;
  for (const char character : text) {
    if (commands.contains(character)) {
      escaped += '\\' + commands.at(character) + "{}";
      continue;
    }
    if (std::string_view("#$%&_{}").find(character) != std::string_view::npos) escaped += '\\';
    if (character == '-' && escaped.ends_with('-')) escaped += "{}";  // Or it would be a dash.
    escaped += std::iscntrl(static_cast<unsigned char>(character)) != 0 ? ' ' : character;
  }
  return escaped;
}

std::vector<Names> cells_of(const Board& board, Escape escape) {
  std::vector<Names> lines = {{"rank", "model", "architecture"}};
  for (const std::string& metric : board.metrics) lines[0].push_back(escape(metric));
  std::ranges::copy(board.last_titles(), std::back_inserter(lines[0]));
  for (const Standing& row : board.standings) {
    Names& cells =
        lines.emplace_back(Names{row.rank_text(), escape(row.name), escape(row.text("architecture"))});
    for (const std::string& metric : board.metrics)
      cells.push_back(score_text(row, metric, board.shows_interval(metric)));
    std::ranges::copy(board.last_cells(row), std::back_inserter(cells));
  }
  return lines;
}

std::string failure_text(const StoredRow& row) {
  return fmt::format("{} of {} on {}: {}", row.text("evaluation"), row.text("model"), row.text("dataset"),
                     row.text("error"));
}

}  // namespace

std::string as_markdown(const Leaderboard& leaderboard) {
  std::string text =
      "# Leaderboard\n\nRates are in percent, with 95 % intervals. Each table has one protocol and one set "
      "of "
      "videos.\n";
  for (const Board& board : leaderboard.boards) {
    text += fmt::format("\n## {}. {}\n\n{}\n\n", board.number, for_markdown(board.title),
                        for_markdown(trimmed(board.protocol + ". " + board.caveat)));
    std::vector<Names> lines = cells_of(board, for_markdown);
    lines.insert(lines.begin() + 1, Names(lines[0].size(), "---"));
    for (const Names& cells : lines) text += fmt::format("| {} |\n", fmt::join(cells, " | "));
  }
  if (!leaderboard.failed.empty()) text += "\n## Failed rows\n\n";
  for (const StoredRow& row : leaderboard.failed) text += "- " + for_markdown(failure_text(row)) + '\n';
  const std::vector<Json> skipped = still_skipped(*leaderboard.runs);
  if (!skipped.empty()) text += "\n## Skipped\n\n";
  for (const Json& entry : skipped) text += "- " + for_markdown(skip_text(entry)) + '\n';
  return text;
}

std::string as_latex(const Leaderboard& leaderboard) {
  std::string text =
      "% Rates are in percent, with 95 % intervals. Each table has one protocol and one set of videos.\n";
  for (const Board& board : leaderboard.boards) {
    text += fmt::format(
        "\n\\begin{{table}}\n\\centering\n\\caption{{{}}}\n\\begin{{tabular}}{{rll{}}}\n\\hline\n",
        for_latex(
            trimmed(fmt::format("{}. {} ({}). {}", board.number, board.title, board.protocol, board.caveat))),
        std::string(board.metrics.size() + board.last_titles().size(), 'r'));
    const std::vector<Names> lines = cells_of(board, for_latex);
    for (const Names& cells : lines)
      text += fmt::format("{} \\\\\n{}", fmt::join(cells, " & "), &cells == &lines[0] ? "\\hline\n" : "");
    text += "\\hline\n\\end{tabular}\n\\end{table}\n";
  }
  for (const StoredRow& row : leaderboard.failed) text += "% Failed: " + for_latex(failure_text(row)) + '\n';
  for (const Json& entry : still_skipped(*leaderboard.runs))
    text += "% Skipped: " + for_latex(skip_text(entry)) + '\n';
  return text;
}

std::string as_csv(const Leaderboard& leaderboard) {
  Json rows = Json::array();
  const auto add = [&](const StoredRow& row, const Json& table, const Json& rank) {
    rows.emplace_back(*row.row)["standing"] = {{"table", table}, {"rank", rank}, {"run", row.run->label()}};
  };
  for (const Board& board : leaderboard.boards) {
    for (const Standing& row : board.standings) add(row, board.number, row.rank ? Json(*row.rank) : Json());
  }
  for (const StoredRow& row : leaderboard.unscored) add(row, {}, {});
  for (const StoredRow& row : leaderboard.failed) add(row, {}, {});
  for (const Json& entry : still_skipped(*leaderboard.runs)) rows.push_back(entry);
  return results_csv(rows);
}

}  // namespace reelmark
