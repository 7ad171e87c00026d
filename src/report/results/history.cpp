#include "report/results/history.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace reelmark::report {
namespace {

// Runs that ended within the same second stay in the order of their names.
std::vector<const StoredRun*> oldest_first(const std::vector<StoredRun>& runs) {
  std::vector<const StoredRun*> ordered;
  for (const StoredRun& run : runs) ordered.push_back(&run);
  std::ranges::stable_sort(ordered, {}, [](const StoredRun* run) {
    return run->info.value("/provenance/finished"_json_pointer, "");
  });
  return ordered;
}

std::set<std::string> current_models(const std::vector<StoredRun>& runs) {
  std::map<std::filesystem::path, const StoredRun*> last;
  for (const StoredRun& run : runs) last[run.file.parent_path()] = &run;
  std::map<std::string, Names> families;
  for (const auto& [folder, run] : last) {
    for (const Row& row : run->rows) families[row.family()].push_back(row.model);
  }
  for (const StoredRun* run : oldest_first(runs)) {
    if (last[run->file.parent_path()] != run) continue;
    const Json globs = run->info.value("globs", Json::object());
    for (const auto& [family, members] : globs.items()) families[family] = members.get<Names>();
  }
  std::set<std::string> models;
  for (const auto& [family, members] : families) models.insert(members.begin(), members.end());
  return models;
}

// Identifies what has one set of weights at a time. The rows of all feature files share one model name.
Names model_key(const Row* row) { return {row->model, row->model == "features" ? row->dataset : ""}; }

// A later row with the same key replaces this row, even if it has another view or has failed.
Names evaluation_key(const Row* row) {
  return {row->model, row->evaluation, row->dataset, to_text(row->settings)};
}

Names weights_key(const Row* row) { return {row->model, row->hashes.weights}; }

}  // namespace

History::History(const std::vector<StoredRun>& runs) {
  RowRefs by_age;
  // The newest results file that has each key.
  std::map<Names, std::filesystem::path> newest_by_model;
  std::map<Names, std::filesystem::path> newest_by_evaluation;
  std::map<Names, std::filesystem::path> newest_by_weights;
  for (const StoredRun* run : oldest_first(runs)) {
    for (const Row& row : run->rows) {
      by_age.push_back(&row);
      newest_by_model[model_key(&row)] = run->file;
      newest_by_evaluation[evaluation_key(&row)] = run->file;
      newest_by_weights[weights_key(&row)] = run->file;
    }
  }
  const auto has_newest_weights = [&](const Row* row) {
    return newest_by_weights[weights_key(row)] == newest_by_model[model_key(row)];
  };

  const std::set<std::string> models = current_models(runs);
  RowRefs rows = all_rows(runs);
  std::erase_if(rows, [&](const Row* row) {
    return !models.contains(row->model) || !has_newest_weights(row) ||
           newest_by_evaluation[evaluation_key(row)] != row->results_file;
  });
  current_ = distinct_rows(rows);

  const std::set<const Row*> current(current_.begin(), current_.end());
  for (const Row* row : distinct_rows(by_age)) {
    if (current.contains(row) || row->failed()) continue;
    if (!has_newest_weights(row)) {
      const std::filesystem::path label = run_label(newest_by_weights[weights_key(row)]);
      renamed_.emplace_back(*row).model += " (" + label.stem().string() + ")";
      row = &renamed_.back();
    }
    all_.push_back(row);
  }
  // Models without steps are ordered by their first rows, so the current models must come last.
  std::ranges::stable_partition(all_, [&](const Row* row) { return !models.contains(row->model); });
  all_.insert(all_.end(), current_.begin(), current_.end());
}

}  // namespace reelmark::report
