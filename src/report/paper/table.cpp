#include "report/paper/table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "report/columns.hpp"
#include "report/paper/own_lines.hpp"

namespace reelmark::report {
namespace {

using Cell = PaperTable::Cell;
using Line = PaperTable::Line;
using Status = PaperTable::Status;

// The published models that have a figure in any column, by source.
std::vector<Line> published_lines(const std::vector<Benchmark>& benchmarks) {
  std::vector<Line> lines;
  Names sources;
  for (std::size_t column = 0; column < benchmarks.size(); ++column) {
    if (benchmarks[column].paper == nullptr) continue;
    std::map<Names, std::size_t> repeats;  // A paper may list two models under one name.
    for (const Names& entry : benchmarks[column].paper->lines) {
      const std::string source = entry[1] == "-" ? "no source given" : entry[1];
      std::size_t earlier = repeats[{entry[0], source}]++;
      auto line = std::ranges::find_if(lines, [&](const Line& each) {
        return each.model == entry[0] && each.source == source && earlier-- == 0;
      });
      if (line == lines.end())
        line = lines.insert(
            line, {.model = entry[0], .source = source, .cells = std::vector<Cell>(benchmarks.size())});
      add_once(sources, source);
      if (const std::string& figure = benchmarks[column].figure_in(entry); figure != "-")
        line->cells[column] = {.status = parse_number<double>(figure) ? Status::ranked : Status::unranked,
                               .figure = figure};
    }
  }
  std::erase_if(lines, [](const Line& line) {
    return std::ranges::all_of(line.cells, &std::string::empty, &Cell::figure);
  });
  std::ranges::stable_sort(lines, {},
                           [&](const Line& line) { return std::ranges::find(sources, line.source); });
  return lines;
}

// A note such as "[2] SIGMA" is left out if no line is from that source.
Names published_remarks(const std::vector<Benchmark>& benchmarks, const std::vector<Line>& lines) {
  Names remarks;
  for (const Benchmark& benchmark : benchmarks) {
    if (benchmark.paper == nullptr) continue;
    for (const std::string& note : benchmark.paper->notes) {
      const auto is_credited = [&](const Line& line) {
        return line.source.starts_with(note.substr(0, note.find(' ')));
      };
      if (!note.starts_with('[') || std::ranges::any_of(lines, is_credited)) add_once(remarks, note);
    }
  }
  return remarks;
}

// By the printed figures, so that no cell beats another that looks the same.
void mark_best(std::vector<Line>& lines, std::size_t column, bool higher_is_better) {
  std::vector<Cell*> ranked;
  for (Line& line : lines) {
    if (line.cells[column].status == Status::ranked) ranked.push_back(&line.cells[column]);
  }
  if (ranked.size() < 2) return;
  const auto score = [&](const Cell* cell) {
    return (higher_is_better ? 1 : -1) * parse_number<double>(cell->figure).value_or(0);
  };
  const double best = score(std::ranges::max(ranked, {}, score));
  for (Cell* cell : ranked) {
    if (score(cell) == best) cell->status = Status::best;
  }
}

// a to z, then aa. There is no q, for which Unicode has no superscript.
std::string footnote_letters(std::size_t number) {
  constexpr std::string_view letters = "abcdefghijklmnoprstuvwxyz";
  return (number >= letters.size() ? footnote_letters(number / letters.size() - 1) : "") +
         letters[number % letters.size()];
}

}  // namespace

std::string PaperTable::Cell::text() const {
  if (status == Status::failed) return "failed";
  return status == Status::absent ? "–" : figure;
}

std::string PaperTable::Cell::interval() const {
  return low.empty() ? "" : fmt::format("[{}, {}]", low, high);
}

const char* PaperTable::Cell::status_name() const {
  constexpr std::array names = {"", "failed", "not ranked", "ranked", "best"};
  return names.at(static_cast<std::size_t>(status));
}

PaperTable::PaperTable(const Leaderboard& boards) : leaderboard(&boards) {
  const std::vector<Benchmark> benchmarks = benchmarks_of(boards);
  lines = own_lines(boards, benchmarks);
  std::ranges::move(published_lines(benchmarks), std::back_inserter(lines));
  remarks = published_remarks(benchmarks, lines);
  std::set<std::string> metrics;
  for (const Benchmark& benchmark : benchmarks) {
    mark_best(lines, columns.size(), benchmark.heading.higher_is_better);
    columns.push_back(benchmark.heading);
    if (!benchmark.boards.empty()) metrics.insert(metric_label(benchmark.heading));
  }
  if (metrics.size() == 1) shared_metric = *metrics.begin();
}

std::string PaperTable::caption() const {
  if (columns.empty()) return "No row has a score.";
  const auto has = [&](const auto& is_wanted) {
    return std::ranges::any_of(lines,
                               [&](const Line& line) { return std::ranges::any_of(line.cells, is_wanted); });
  };
  const auto errors = std::ranges::count_if(columns, is_error_metric, &Column::metric);
  std::string text = shared_metric.empty() ? "Scores" : fmt::format("Scores ({})", shared_metric);
  if (errors < std::ssize(columns)) text += errors > 0 ? " in percent, except for errors" : " in percent";
  text += has([](const Cell& cell) { return !cell.low.empty(); }) ? ", with 95\u00A0% intervals." : ".";
  if (has([](const Cell& cell) { return cell.status == Status::best; }))
    text += " The best of each column is in bold.";
  if (has([](const Cell& cell) { return cell.status == Status::unranked; }))
    text += " Figures in italics are not ranked.";
  if (!std::ranges::all_of(columns, &Column::higher_is_better)) text += " ↓ means that lower is better.";
  return text;
}

std::size_t PaperTable::group_end(std::size_t first) const {
  std::size_t end = first;
  while (end < columns.size() && columns[end].group == columns[first].group) ++end;
  return end;
}

Names PaperTable::subtitles(const Column& column) const {
  Names parts = {column.detail, shared_metric.empty() ? metric_label(column) : ""};
  std::erase(parts, "");
  return parts;
}

std::string metric_label(const PaperTable::Column& column) {
  std::string label = column.metric == "map" ? "mAP" : column.metric;
  std::ranges::replace(label, '_', ' ');
  return column.higher_is_better ? label : label + "\u00A0↓";
}

Footnotes::Footnotes(const PaperTable& table) {
  const auto add = [&](const Names& notes) {
    for (const std::string& note : notes) {
      if (numbers_.emplace(note, notes_.size()).second) notes_.push_back(note);
    }
  };
  for (const PaperTable::Column& column : table.columns) add(column.notes);
  for (const Line& line : table.lines) {
    add(line.notes);
    for (const Cell& cell : line.cells) add(cell.notes);
  }
}

std::string Footnotes::marks(const Names& notes) const {
  std::set<std::size_t> numbers;
  for (const std::string& note : notes) numbers.insert(numbers_.at(note));
  Names letters;
  for (const std::size_t number : numbers) letters.push_back(footnote_letters(number));
  return fmt::to_string(fmt::join(letters, ","));
}

}  // namespace reelmark::report
