#include "report/results/skipped.hpp"

#include <algorithm>
#include <array>

namespace reelmark {

std::string skip_text(const Json& entry) {
  std::string text = to_plain_text(entry.at("evaluation"));
  if (entry.contains("model")) text += " of " + to_plain_text(entry["model"]);
  if (entry.contains("dataset")) text += " on " + to_plain_text(entry["dataset"]);
  return text + ": " + to_plain_text(entry.at("reason"));
}

std::vector<Json> still_skipped(const std::vector<StoredRun>& runs) {
  const std::vector<StoredRow> rows = all_rows(runs);
  std::vector<Json> entries;
  for (const StoredRun& run : runs) {
    for (Json entry : run.document.value("skipped", Json::array())) {
      entry["status"] = "skipped";
      const auto covers = [&](const StoredRow& row) {
        return std::ranges::all_of(std::array{"evaluation", "model", "dataset"}, [&](const char* key) {
          return !entry.contains(key) || entry[key] == row[key];
        });
      };
      if (std::ranges::none_of(rows, covers) && std::ranges::count(entries, entry) == 0)
        entries.push_back(std::move(entry));
    }
  }
  return entries;
}

}  // namespace reelmark
