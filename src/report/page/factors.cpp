// The rows on published datasets, sorted under SEVERE's four factors.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/page/parts.hpp"

namespace reelmark {
namespace {

enum Factor : std::uint8_t { domain, samples, granularity, task };
constexpr std::array factor_names = {"Domain", "Samples", "Granularity", "Task"};

struct FactorColumn {
  Factor factor = domain;
  std::string dataset;
  std::string task;
  std::int64_t samples = 0;

  auto operator<=>(const FactorColumn&) const = default;

  std::string metric(const StoredRow& row) const {
    return factor == granularity ? "mean_per_class" : row.text("primary_metric");
  }

  std::string title() const {
    return dataset + (samples > 0 ? fmt::format(" {}", samples) : "") +
           (task == "finetune" ? "" : ", " + task);
  }
};

FactorColumn column_of(const StoredRow& row) {
  const Names classifying = {"finetune", "augmented_linear", "linear"};
  const Names fine = {"gym288", "vault", "floor", "fx_s1", "ub_s1"};
  FactorColumn column{.dataset = row["benchmark"].at("name"), .task = row.text("task")};
  const Json asked = row["settings"].value("train_samples", Json());
  if (asked.is_number()) column.samples = asked;
  if (std::ranges::count(classifying, column.task) == 0 || column.dataset == "charades") {
    column.factor = task;
  } else if (column.samples > 0) {
    column.factor = samples;
  } else if (std::ranges::count(fine, column.dataset) > 0) {
    column.factor = granularity;
  }
  return column;
}

struct Score {
  const Standing* row;
  std::size_t board;
};

// Each links to its table. Where the column draws on several, it says which.
Markup factor_cell(const FactorColumn& column, const std::vector<Score>& scores, bool is_mixed) {
  if (scores.empty()) return number_cell(-1, "-");
  Markup links;
  for (const auto& [row, board] : scores) {
    links += element("a", {{"href", fmt::format("#table-{}", board)}},
                     score_text(*row, column.metric(*row), false) +
                         (is_mixed ? element("sup", std::to_string(board)) : Markup())) +
             row->marks + " ";
  }
  return number_cell(scores[0].row->value(column.metric(*scores[0].row)), links);
}

}  // namespace

Markup severe_factors(const Leaderboard& leaderboard) {
  std::map<FactorColumn, std::map<std::string, std::vector<Score>>> columns;
  std::map<FactorColumn, std::set<std::size_t>> boards;
  std::map<std::string, std::string> architectures;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& row : board.standings) {
      if (!row.row->contains("benchmark") || row["task"] == "few_shot" ||
          row["benchmark"]["name"] == "perception_test")
        continue;
      const std::string model = row.name.substr(0, row.name.size() - row.marks.size());
      columns[column_of(row)][model].push_back({.row = &row, .board = board.number});
      boards[column_of(row)].insert(board.number);
      architectures[model] = row.text("architecture");
    }
  }
  if (columns.empty()) return {};

  std::map<Factor, int> widths;
  Markup titles = element("th", element("button", "model"));
  for (const auto& [column, scores] : columns) {
    ++widths[column.factor];
    titles += element("th", element("button", column.title()));
  }
  Markup factors = element("th", "");
  for (const auto& [factor, width] : widths)
    factors +=
        element("th", {{"colspan", std::to_string(width)}, {"class", "factor"}}, factor_names.at(factor));
  Markup rows;
  for (const auto& [model, architecture] : architectures) {
    Markup cells = element("td", model);
    for (auto& [column, scores] : columns)
      cells += factor_cell(column, scores[model], boards[column].size() > 1);
    rows += element("tr", {{"data-group", architecture}}, cells);
  }
  return element("p", {{"class", "remark"}},
                 "Granularity is the mean per class. Scores with different raised numbers are from different "
                 "tables, "
                 "whose protocols or videos differ.") +
         element("div", {{"class", "scrolls"}},
                 element("table", {{"class", "sortable"}},
                         element("thead", element("tr", factors) + element("tr", titles)) +
                             element("tbody", rows)));
}

}  // namespace reelmark
