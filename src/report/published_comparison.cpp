#include <fmt/ranges.h>

#include <map>

#include "report/columns.hpp"
#include "report/published.hpp"
#include "report/results/stored_run.hpp"

namespace reelmark::report {
namespace {

using Column = PublishedTable::Column;
using Marks = PublishedTable::Marks;

// What all seeds of one experiment have in common.
Json experiment_of(const Row& row) {
  Json experiment = row.settings;
  experiment.erase("seed");
  experiment.erase("subset_seed");
  experiment["view"] = row.view;
  experiment["view"].erase("name");
  experiment["dataset"] = row.dataset;
  return experiment;
}

enum class Epoch : std::uint8_t { scored, best };

bool has_best_epoch(const RowRefs& seeds) {
  return !seeds.empty() &&
         std::ranges::all_of(seeds, [](const Row* row) { return row->details.contains("best_on_test"); });
}

// Empty if any seed lacks the metric.
std::optional<double> mean_over_seeds(const RowRefs& seeds, const std::string& metric, Epoch epoch) {
  double sum = 0;
  for (const Row* row : seeds) {
    const Json& best = row->detail("/best_on_test/metrics");
    if (row->failed() || row->find_metric(metric) == nullptr ||
        (epoch == Epoch::best && !best.contains(metric)))
      return std::nullopt;
    sum += epoch == Epoch::best ? best[metric].get<double>() : row->metric(metric).value;
  }
  return sum / static_cast<double>(seeds.size());
}

// Prints one table, and collects the notes that its cells call for.
class TablePrinter {
 public:
  explicit TablePrinter(const PublishedTable& table) : table_(&table) {}

  // Empty if no row belongs in the table.
  std::string text(std::span<const Row> rows) {
    Names models;
    for (const Row& row : rows) {
      if (std::ranges::any_of(table_->columns, [&](const Column& column) { return column.takes(row); }))
        add_once(models, row.model);
    }
    if (models.empty()) return "";

    std::vector<Names> lines = {{"model", "source"}};
    for (const Column& column : table_->columns) lines[0].push_back(column.title);
    std::vector<RowRefs> first_seeds(table_->columns.size());  // By column, one for each model.
    for (const std::string& model : models) {
      std::vector<RowRefs> cells;
      for (std::size_t i = 0; i < first_seeds.size(); ++i) {
        const RowRefs& seeds = cells.emplace_back(seeds_of(rows, model, table_->columns[i]));
        if (!seeds.empty()) first_seeds[i].push_back(seeds[0]);
      }
      lines.push_back(line_of(model, cells, Epoch::scored));
      if (std::ranges::any_of(cells, has_best_epoch)) lines.push_back(line_of(model, cells, Epoch::best));
    }
    for (std::size_t i = 0; i < first_seeds.size(); ++i) {
      for (const Row* other : first_seeds[i])
        note_differences(table_->columns[i], *first_seeds[i][0], *other);
    }
    lines.insert(lines.end(), table_->lines.begin(), table_->lines.end());
    for (const auto& [sign, meaning] : used_marks_) notes_.push_back(fmt::format("{} {}", sign, meaning));
    notes_.insert(notes_.end(), table_->notes.begin(), table_->notes.end());
    if (std::ranges::any_of(table_->columns, &Column::per_class))
      notes_.emplace_back("Two figures are top-1 / mean per class.");
    for (const Column& column : table_->columns) {
      for (const std::string& note : column.notes) notes_.push_back(column.title + ": " + note);
    }
    return fmt::format("{}\n{}\n  {}\n", table_->title, aligned(lines), fmt::join(notes_, "\n  "));
  }

 private:
  // The model's first row in the column, and the rows that differ from it only in their seeds.
  RowRefs seeds_of(std::span<const Row> rows, const std::string& model, const Column& column) {
    RowRefs seeds;
    for (const Row& row : rows) {
      if (row.model == model && column.takes(row) && std::ranges::count(seeds, row.hashes, &Row::hashes) == 0)
        seeds.push_back(&row);
    }
    if (seeds.empty()) return seeds;
    const Json first = experiment_of(*seeds[0]);
    if (std::erase_if(seeds, [&](const Row* row) { return experiment_of(*row) != first; }) > 0)
      notes_.push_back(column.title + ": " + model + " has rows with other settings too; this is the first");
    return seeds;
  }

  Names line_of(const std::string& model, const std::vector<RowRefs>& cells, Epoch epoch) {
    Names line = {model, epoch == Epoch::best ? "this run, " + table_->best_on_test() : "this run"};
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Column& column = table_->columns[i];
      line.push_back(column.is_mean ? mean_cell(std::span(cells).first(i), epoch)
                                    : cell(cells[i], column, epoch));
    }
    return line;
  }

  std::string cell(const RowRefs& seeds, const Column& column, Epoch epoch) {
    if (seeds.empty()) return "-";
    if (std::ranges::any_of(seeds, &Row::failed)) return "failed";
    Names metrics = {seeds[0]->primary_metric};
    if (column.per_class) metrics.emplace_back("mean_per_class");
    Names figures;
    for (const std::string& metric : metrics) {
      const std::optional<double> mean = mean_over_seeds(seeds, metric, epoch);
      if (!mean) return "-";
      figures.push_back(metric_text(metric, *mean));
    }
    Marks marks;
    for (const Row* row : seeds) marks.merge(column.marks_of(*row));
    const std::string text = marked(fmt::to_string(fmt::join(figures, " / ")), marks);
    return seeds.size() > 1 ? fmt::format("{} ({} seeds)", text, seeds.size()) : text;
  }

  // Every column is required, because a mean of fewer could not be compared with the published one.
  std::string mean_cell(std::span<const RowRefs> cells, Epoch epoch) {
    double sum = 0;
    Marks marks;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) return "-";
      const Column& column = table_->columns[i];
      const std::string metric = column.per_class ? "mean_per_class" : cells[i][0]->primary_metric;
      const auto mean = mean_over_seeds(cells[i], metric, column.last_epoch ? Epoch::scored : epoch);
      if (!mean) return "-";
      sum += is_error_metric(metric) ? 1 - *mean : *mean;
      for (const Row* row : cells[i]) marks.merge(column.marks_of(*row));
    }
    return marked(percent_text(sum / static_cast<double>(cells.size())), marks);
  }

  std::string marked(std::string text, const Marks& marks) {
    if (!marks.empty()) text += ' ';
    for (const auto& mark : marks) text += mark.first;
    used_marks_.insert(marks.begin(), marks.end());
    return text;
  }

  void note_differences(const Column& column, const Row& first, const Row& other) {
    const Json reference = experiment_of(first);
    const Json own = experiment_of(other);
    Names differences;
    for (const auto& [key, value] : own.items()) {
      if (value == reference.value(key, Json())) continue;
      differences.push_back(value.is_structured() ? "another " + key : key + " " + to_plain_text(value));
      if (key == "recipe") break;  // Another recipe explains all further differences.
    }
    if (differences.empty()) return;
    notes_.push_back(fmt::format("{}: unlike {}, {} has {}", column.title, first.model, other.model,
                                 fmt::join(differences, ", ")));
  }

  const PublishedTable* table_;
  Names notes_;
  Marks used_marks_;
};

}  // namespace

std::string published_comparison(const Published& published, std::span<const Row> rows) {
  std::string text;
  for (const PublishedTable& table : published.tables) {
    const std::string part = TablePrinter(table).text(rows);
    text += (text.empty() || part.empty() ? "" : "\n") + part;
  }
  return text.empty() ? "No result belongs in a column of the published tables.\n" : text;
}

}  // namespace reelmark::report
