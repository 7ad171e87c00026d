#include "report/results/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"

namespace reelmark {
namespace {

// Runs that ended within the same second stay in the order of their names.
std::vector<const StoredRun*> oldest_first(const std::vector<StoredRun>& runs) {
  std::vector<const StoredRun*> ordered;
  for (const StoredRun& run : runs) ordered.push_back(&run);
  std::ranges::stable_sort(ordered, {}, [](const StoredRun* run) {
    return run->document.value("/provenance/finished"_json_pointer, "");
  });
  return ordered;
}

std::set<std::string> present_models(const std::vector<StoredRun>& runs) {
  std::map<std::filesystem::path, const StoredRun*> last;
  for (const StoredRun& run : runs) last[run.file.parent_path()] = &run;
  std::map<std::string, Names> families;
  for (const StoredRow& row : all_rows(runs)) {
    if (last[row.run->file.parent_path()] == row.run) families[row.family()].push_back(row.text("model"));
  }
  for (const StoredRun* run : oldest_first(runs)) {
    if (last[run->file.parent_path()] != run) continue;
    const Json globs = run->document.value("globs", Json::object());
    for (const auto& [family, members] : globs.items()) families[family] = members.get<Names>();
  }
  std::set<std::string> models;
  for (const auto& [family, members] : families) models.insert(members.begin(), members.end());
  return models;
}

// What has one set of weights at a time. Every feature file's rows have the same model's name.
Names holder_of(const StoredRow& row) {
  return {row.text("model"), row.text("model") == "features" ? row.text("dataset") : ""};
}

// A later run's row of the same replaces this one, even if it has another view or has failed.
Names asked_in(const StoredRow& row) {
  return {row.text("model"), row.text("evaluation"), row.text("dataset"), row.text("settings")};
}

Names weights_of(const StoredRow& row) { return {row.text("model"), row.hash("weights")}; }

std::string short_label(const StoredRun& run) { return std::filesystem::path(run.label()).stem(); }

}  // namespace

History::History(const std::vector<StoredRun>& runs) {
  std::vector<StoredRow> by_age;
  for (const StoredRun* run : oldest_first(runs)) {
    for (const Json& row : run->document.at("results")) by_age.push_back({.run = run, .row = &row});
  }
  std::map<Names, const StoredRun*> newest_of_holder;
  std::map<Names, const StoredRun*> newest_of_question;
  std::map<Names, const StoredRun*> newest_of_weights;
  for (const StoredRow& row : by_age) {
    newest_of_holder[holder_of(row)] = row.run;
    newest_of_question[asked_in(row)] = row.run;
    newest_of_weights[weights_of(row)] = row.run;
  }
  const auto has_last_weights = [&](const StoredRow& row) {
    return newest_of_weights[weights_of(row)] == newest_of_holder[holder_of(row)];
  };

  const std::set<std::string> models = present_models(runs);
  std::vector<StoredRow> rows = all_rows(runs);
  std::erase_if(rows, [&](const StoredRow& row) {
    return !models.contains(row.text("model")) || !has_last_weights(row) ||
           newest_of_question[asked_in(row)] != row.run;
  });
  present_ = distinct_rows(rows);

  std::set<const Json*> current;
  for (const StoredRow& row : present_) current.insert(row.row);
  for (StoredRow row : distinct_rows(by_age)) {
    if (current.contains(row.row) || row.failed()) continue;
    if (!has_last_weights(row)) {
      renamed_.emplace_back(*row.row)["model"] =
          fmt::format("{} ({})", row.text("model"), short_label(*newest_of_weights[weights_of(row)]));
      row.row = &renamed_.back();
    }
    all_.push_back(row);
  }
  // Models without steps are ordered by their first rows.
  std::ranges::stable_partition(all_,
                                [&](const StoredRow& row) { return !models.contains(row.text("model")); });
  all_.insert(all_.end(), present_.begin(), present_.end());
}

}  // namespace reelmark
