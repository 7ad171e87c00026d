#include "report/paper/own_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

using Cell = PaperTable::Cell;
using Line = PaperTable::Line;
using Status = PaperTable::Status;

// As many as the published figures have, so that the best can be told from what is printed.
int digits_in(const Benchmark& benchmark) {
  const std::string& metric = benchmark.heading.metric;
  int digits = benchmark.boards.empty() ? 1 : digits_of(benchmark.first().metric(metric));
  if (benchmark.paper == nullptr) return digits;
  for (const Names& line : benchmark.paper->lines) {
    const std::string& figure = benchmark.figure_in(line);
    if (figure.find('.') == std::string::npos || !parse_number<double>(figure)) continue;
    const int decimals = static_cast<int>(figure.size() - figure.find('.')) - 1;
    digits = std::clamp(decimals - (is_error_metric(metric) ? 2 : 0), digits, 4);
  }
  return digits;
}

// A cell with all that a reader must know about the row, but without its figures.
Cell judged(const Standing& standing, const Benchmark& benchmark) {
  const Row& row = *standing.row;
  Cell cell{.status = Status::ranked};
  const auto exclude = [&](const std::string& cause) {
    cell.status = Status::unranked;
    cell.notes.push_back(fmt::format("Not ranked: {}.", cause));
  };
  const std::string share =
      fmt::format("{} of {} were scored", count_cell(row, "scored"), count_cell(row, "listed"));
  const std::string partial = row.counts.value("scored", Json()) == row.counts.value("listed", Json())
                                  ? "some videos or requests failed"
                                  : "some videos or requests failed, and " + share;
  if (!standing.rank) exclude(partial);
  if (standing.rank && row.partial()) cell.notes.push_back(fmt::format("Partial: {}.", partial));
  if (row.leak && !row.leak->published)
    exclude(fmt::format("the splits leak in {}", counted(row.leak->videos, "scored video")));
  if (row.leak && row.leak->published)
    cell.notes.emplace_back("The splits overlap, as the published ones do.");
  if (benchmark.paper != nullptr && !benchmark.published().marks_of(row).empty())
    exclude(fmt::format("not comparable with the published figures ({})",
                        why_not_comparable(row, benchmark.published())));
  for (const auto& [kind, fate] :
       {std::pair{"filtered", "filtered"}, {"unread", "unreadable"}, {"halved", "for fewer frames"}}) {
    if (const Json& count = row.detail(std::string("/usage/") + kind); count > 0)
      cell.notes.push_back(fmt::format("Replies that were {}: {}.", fate, to_text(count)));
  }
  return cell;
}

class OwnLines {
 public:
  OwnLines(const Leaderboard& leaderboard, const std::vector<Benchmark>& benchmarks)
      : benchmarks_(&benchmarks) {
    std::map<const Row*, std::string> names;
    for (std::size_t column = 0; column < benchmarks.size(); ++column) {
      const Benchmark& benchmark = benchmarks[column];
      digits_.push_back(digits_in(benchmark));
      for (const auto& [model, standing] : benchmark.standings) names[standing->row] = model;
      for (const Board* board : benchmark.boards) columns_[request_of(board->best())].push_back(column);
    }
    for (const Row* row : leaderboard.failed) {
      if (columns_.contains(request_of(*row))) names[row] = leaderboard.names.name(*row);
    }
    std::set<std::string> seen;
    for (const Row* row : all_rows(*leaderboard.runs)) {
      const auto name = names.find(row);
      if (name == names.end()) continue;
      if (seen.insert(name->second).second) models_.push_back(name->second);
      if (row->failed()) failures_[name->second].push_back(row);
    }
  }

  // In the order of the runs and of their jobs.
  std::vector<Line> all() const {
    std::vector<Line> lines;
    for (const std::string& model : models_) {
      lines.push_back(line_of(model));
      Line second = best_on_test_line(model);
      if (!second.model.empty()) lines.push_back(std::move(second));
    }
    return lines;
  }

 private:
  enum class Pick : std::uint8_t { as_scored, best_on_test };

  // A failed row may not have come as far as its videos, so it is placed by its dataset's name.
  static Names request_of(const Row& row) { return {row.task, to_text(row.settings), row.dataset}; }

  const Standing* standing_of(const std::string& model, std::size_t column) const {
    const auto& standings = (*benchmarks_)[column].standings;
    const auto found = standings.find(model);
    return found == standings.end() ? nullptr : found->second;
  }

  std::optional<double> value_of(const std::string& model, std::size_t column, Pick pick) const {
    const Benchmark& benchmark = (*benchmarks_)[column];
    if (benchmark.boards.empty()) return mean_of(model, column, pick);
    const Standing* standing = standing_of(model, column);
    if (standing == nullptr) return std::nullopt;
    const std::string& name = benchmark.heading.metric;
    if (pick == Pick::as_scored) {
      const Metric* metric = standing->row->find_metric(name);
      return metric != nullptr ? std::optional(metric->value) : std::nullopt;
    }
    const Json& best = standing->row->detail("/best_on_test/metrics");
    return best.contains(name) ? std::optional(best[name].get<double>()) : std::nullopt;
  }

  // The columns that a mean is of stand just before it. It needs a ranked figure in each of them.
  std::optional<double> mean_of(const std::string& model, std::size_t column, Pick pick) const {
    const std::size_t count = (*benchmarks_)[column].place;
    double sum = 0;
    for (std::size_t part = column - count; part < column; ++part) {
      const Benchmark& benchmark = (*benchmarks_)[part];
      const auto value = value_of(model, part, benchmark.published().last_epoch ? Pick::as_scored : pick);
      if (!value || judged(*standing_of(model, part), benchmark).status != Status::ranked)
        return std::nullopt;
      sum += is_error_metric(benchmark.heading.metric) ? 1 - *value : *value;
    }
    return sum / static_cast<double>(count);
  }

  std::string printed(double value, std::size_t column) const {
    return metric_text((*benchmarks_)[column].heading.metric, value, digits_[column]);
  }

  Cell cell_of(const std::string& model, std::size_t column) const {
    const std::optional<double> value = value_of(model, column, Pick::as_scored);
    if (!value) return {};
    const Standing* standing = standing_of(model, column);
    if (standing == nullptr) return {.status = Status::ranked, .figure = printed(*value, column)};
    const Benchmark& benchmark = (*benchmarks_)[column];
    Cell cell = judged(*standing, benchmark);
    cell.figure = printed(*value, column);
    if (const Metric& metric = standing->row->metric(benchmark.heading.metric); metric.low < metric.high) {
      cell.low = printed(metric.low, column);
      cell.high = printed(metric.high, column);
    }
    return cell;
  }

  Line line_of(const std::string& model) const {
    Line line{.model = model};
    for (std::size_t column = 0; column < benchmarks_->size(); ++column)
      line.cells.push_back(cell_of(model, column));
    if (const auto failures = failures_.find(model); failures != failures_.end()) {
      for (const Row* row : failures->second) {
        for (const std::size_t column : columns_.at(request_of(*row)))
          line.cells[column].status = std::max(line.cells[column].status, Status::failed);
      }
    }
    add_views(line);
    return line;
  }

  // The footnote is on the model's name if all its cells have one view, and otherwise on each cell.
  void add_views(Line& line) const {
    std::map<std::string, std::vector<Cell*>> cells;
    for (std::size_t column = 0; column < line.cells.size(); ++column) {
      if (const Standing* standing = standing_of(line.model, column))
        cells[view_text(standing->row->view)].push_back(&line.cells[column]);
    }
    for (const auto& [view, its_cells] : cells) {
      if (view.empty()) continue;
      const std::string note = fmt::format("View: {}.", view);
      if (cells.size() == 1) {
        line.notes.push_back(note);
      } else {
        for (Cell* cell : its_cells) cell->notes.push_back(note);
      }
    }
  }

  // Has no name unless the model has such a figure beside published ones.
  Line best_on_test_line(const std::string& model) const {
    Line line{.notes = {"Not ranked: chosen on the test split. The line above is the model's score."}};
    for (std::size_t column = 0; column < benchmarks_->size(); ++column) {
      Cell& cell = line.cells.emplace_back();
      const PublishedTable* paper = (*benchmarks_)[column].paper;
      const auto value = paper != nullptr ? value_of(model, column, Pick::best_on_test) : std::nullopt;
      if (!value) continue;
      cell = {.status = Status::unranked, .figure = printed(*value, column)};
      if (line.model.empty()) line.model = model + ", " + paper->best_on_test();
    }
    return line;
  }

  const std::vector<Benchmark>* benchmarks_;
  std::vector<int> digits_;
  std::map<Names, std::vector<std::size_t>> columns_;  // By request_of().
  Names models_;
  std::map<std::string, RowRefs> failures_;
};

}  // namespace

std::vector<PaperTable::Line> own_lines(const Leaderboard& leaderboard,
                                        const std::vector<Benchmark>& benchmarks) {
  return OwnLines(leaderboard, benchmarks).all();
}

}  // namespace reelmark::report
