// The rows on published datasets, grouped under SEVERE's four factors as templates/factors.toml says.
#include <algorithm>
#include <map>
#include <set>

#include "core/files.hpp"
#include "core/shipped.hpp"
#include "reelmark/core/setting.hpp"
#include "report/columns.hpp"
#include "report/page/parts.hpp"

namespace reelmark::report {
namespace {

enum class Factor : std::uint8_t { domain, samples, granularity, task };
constexpr std::array factor_names = {"Domain", "Samples", "Granularity", "Task"};

struct FactorColumn {
  Factor factor = Factor::domain;
  std::string benchmark;
  std::string task;
  std::int64_t samples = 0;
  std::string title;

  auto operator<=>(const FactorColumn&) const = default;
};

// Empty if the row does not belong in the table.
std::optional<FactorColumn> factor_column(const Row& row, const Json& rules) {
  const auto lists = [&](const char* key, const Json& name) {
    return std::ranges::count(rules.at(key), name) > 0;
  };
  if (!row.benchmark || lists("excluded_tasks", row.task) ||
      lists("excluded_benchmarks", row.benchmark->name))
    return std::nullopt;
  FactorColumn column{.benchmark = row.benchmark->name, .task = row.task, .title = row.benchmark->name};
  if (const Json& samples = row.setting("train_samples"); samples.is_number_integer()) {
    column.samples = samples;
    column.title += ' ' + to_text(samples);
  }
  if (!lists("implied_tasks", row.task)) column.title += ", " + row.task;
  if (!lists("classification_tasks", row.task) || lists("task_benchmarks", column.benchmark)) {
    column.factor = Factor::task;
  } else if (column.samples > 0) {
    column.factor = Factor::samples;
  } else if (lists("granularity_benchmarks", column.benchmark)) {
    column.factor = Factor::granularity;
  }
  return column;
}

}  // namespace

Json factor_table(const Leaderboard& leaderboard) {
  const fs::path file = shipped_path("templates/factors.toml");
  const Json rules = parse_toml(read_text(file), file.string(), {}).to_json();
  struct Scores {
    std::map<std::string, std::vector<Json>> by_model;
    std::set<std::size_t> boards;
  };
  std::map<FactorColumn, Scores> columns;
  std::map<std::string, std::string> architectures;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& standing : board.standings) {
      const Row& row = *standing.row;
      const std::optional<FactorColumn> column = factor_column(row, rules);
      if (!column) continue;
      const std::string metric =
          column->factor == Factor::granularity ? "mean_per_class" : row.primary_metric;
      Json score = number_cell(row.find_metric(metric) != nullptr ? row.metric(metric).value : -1,
                               metric_cell(row, metric, false));
      score.update({{"board", board.number}, {"marks", standing.marks}});
      columns[*column].by_model[standing.model].push_back(score);
      columns[*column].boards.insert(board.number);
      architectures[standing.model] = row.architecture;
    }
  }

  Json table;
  std::map<Factor, int> widths;
  for (const auto& [column, scores] : columns) {
    ++widths[column.factor];
    table["titles"].push_back(column.title);
  }
  for (const auto& [factor, width] : widths)
    table["groups"].push_back(
        {{"name", factor_names.at(static_cast<std::size_t>(factor))}, {"width", width}});
  for (const auto& [model, architecture] : architectures) {
    Json cells;
    for (auto& [column, scores] : columns)
      cells.push_back({{"scores", scores.by_model[model]}, {"has_several_boards", scores.boards.size() > 1}});
    table["rows"].push_back({{"model", model}, {"architecture", architecture}, {"cells", cells}});
  }
  return table;
}

}  // namespace reelmark::report
