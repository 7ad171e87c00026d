#pragma once

#include <map>

#include "report/results/stored_run.hpp"

namespace reelmark::report {

// A row of features that the user brought. Its dataset's name stands for the model.
bool is_feature_file(const Row& row);

// The videos that a row was scored on. A feature file's data hash includes the features, which differ by
// model, so its list hash is used instead.
const std::string& data_hash(const Row& row);

// What rows must share to be ranked together: the task, the settings and the videos. The view is not among
// them, because it belongs to the model.
Names ranking_key(const Row& row);

// Like the protocol hash, but without the view.
std::string settings_hash(const Row& row);

// Tells apart the models that share a name, in the same way on every benchmark.
class ModelNames {
 public:
  explicit ModelNames(const RowRefs& rows = {});

  // Adds the run if the name stands for other weights in another, and the view if that was swept.
  std::string name(const Row& row) const;
  // " (1x1x8f@224)" if the row's family has several views on one benchmark, and otherwise empty.
  std::string view_suffix(const Row& row) const;

 private:
  using Labels = std::map<std::string, std::string>;

  std::map<std::string, Labels> runs_;   // By name and network: a run that has it.
  std::map<std::string, Labels> views_;  // By family and view. Only families with swept views are here.
};

}  // namespace reelmark::report
