#pragma once

#include <map>
#include "metrics/scorers/scorer.hpp"

namespace reelmark::metrics {

using Values = std::vector<double>;

// The means of several measures over items, such as questions, that each belong to a video.
class Means {
 public:
  explicit Means(std::size_t measures) : measures_(measures) {}

  // Values beyond the measures are passed over.
  void add(std::size_t video, std::span<const double> values);
  Values operator()(BootstrapWeights weights) const;

 private:
  std::size_t measures_;
  std::vector<std::size_t> videos_;
  Values values_;
};

// {"name": name, "value": values[0], columns[0]: values[1], ...}
Json breakdown_row(std::string_view name, const Names& columns, std::span<const double> values);

// Means by group, with the `count` of each group's items.
class Breakdown {
 public:
  // `columns` name the values after the first. The `known` groups come first, and appear even if empty.
  explicit Breakdown(Names columns = {}, const Names& known = {});

  // An item without a group's name is passed over.
  void add(const std::string& group, std::span<const double> values);
  Json rows() const;

 private:
  struct Group {
    Values sums;
    std::size_t count = 0;
  };

  Names columns_;
  Names known_;
  std::map<std::string, Group> groups_;
};

// Wraps a finished tally, for a scorer whose evaluator has no defect to correct.
ScorerInputs inputs_without_defects(Names videos, Tally tally);

// The defect of evaluators that loop over the submission, and so never see what it omits.
Defect omissions_defect();
std::string_view omission_outcome(const ScoreRequest& request);

}  // namespace reelmark::metrics
