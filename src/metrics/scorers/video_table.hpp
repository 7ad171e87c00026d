#pragma once

#include "core/csv.hpp"
#include "metrics/scorers/scorer.hpp"

namespace reelmark::metrics {

// A CSV file whose rows each name a video, in the column `id` or else `path`. Throws InputError.
class VideoTable {
 public:
  explicit VideoTable(const std::filesystem::path& file);

  const CsvTable& table() const { return table_; }
  const std::vector<CsvRow>& rows() const { return table_.rows; }
  const std::string& id(const CsvRow& row) const { return row.cells[id_column_]; }
  std::size_t column(std::string_view name) const;
  double number(const CsvRow& row, std::size_t column) const;

  // If there is a `split` column, keeps the request's split: by default val, or test where there is none.
  void keep_split(const ScoreRequest& request, Notes& notes);
  // Refuses a table that also has a column of predictions. Its column `name` probably holds the ground truth,
  // which would get a perfect score.
  void require_only_prediction(std::string_view name) const;
  [[noreturn]] void reject_header(std::string_view cause) const;
  [[noreturn]] void reject(const CsvRow& row, std::string_view cause) const;

 private:
  std::filesystem::path file_;
  CsvTable table_;
  std::size_t id_column_;
};

}  // namespace reelmark::metrics
