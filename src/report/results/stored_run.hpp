#pragma once

#include <filesystem>
#include <vector>

#include "core/json.hpp"

namespace reelmark {

struct StoredRun {
  std::filesystem::path file;
  Json document;

  std::string label() const;
  // Throws InputError if they are gone.
  Json outcomes_of(const Json& row) const;
};

// `path` is a results file, or a folder. That stands for its results*.json, or else for its subfolders', in
// the order of their names. Throws InputError.
std::vector<StoredRun> read_runs(const std::filesystem::path& path);

// For each folder that `path` stands for, and whose last run has written no results, a sentence that says so.
std::vector<std::string> stale_runs(const std::filesystem::path& path);

// A row, and the run that must outlive it.
struct StoredRow {
  const StoredRun* run = nullptr;
  const Json* row = nullptr;

  const Json& operator[](const char* key) const { return row->at(key); }
  std::string text(const char* key) const { return to_plain_text(row->value(key, Json(""))); }
  std::string hash(const char* name) const { return row->at("hashes").value(name, ""); }
  bool failed() const { return row->at("status") == "failed"; }
  double value(const std::string& metric, const char* part = "value") const {
    return row->at("metrics").at(metric).at(part);
  }
  // The value, negated where less is better.
  double merit(const std::string& metric) const {
    return row->at("metrics").at(metric).value("higher_is_better", true) ? value(metric) : -value(metric);
  }
  // Of a split without truth, which gives only a file to hand in.
  bool is_unscored() const { return !failed() && row->at("metrics").empty(); }
  // The model's name, less that of a glob's member.
  std::string family() const { return text("model").substr(0, text("model").find('/')); }
};

std::vector<StoredRow> all_rows(const std::vector<StoredRun>& runs);

// Each once. Of the same weights under the same name, data and protocol, the last run's counts, and a failure
// counts only in the last run that has the model.
std::vector<StoredRow> distinct_rows(const std::vector<StoredRow>& all);
inline std::vector<StoredRow> distinct_rows(const std::vector<StoredRun>& runs) {
  return distinct_rows(all_rows(runs));
}

}  // namespace reelmark
