#pragma once

#include "helpers/files.hpp"
#include "report/results/results.hpp"

namespace reelmark::test {

// A linear probe's row, with `changes` merged into its JSON. `places` has a digit for each video: the rank of
// its true class, so 0 is a hit. The first four videos are of one class, and the rest of another.
inline Row made_row(const std::string& model, const std::string& places,
                    const Json& changes = Json::object()) {
  Json outcomes = {{"kind", "videos"}, {"classes", {"few", "many"}}};
  for (std::size_t video = 0; video < places.size(); ++video) {
    const int label = video < 4 ? 0 : 1;
    outcomes["ids"].push_back(std::to_string(video));
    outcomes["labels"].push_back(label);
    outcomes["places"].push_back(places[video] - '0');
    outcomes["predictions"].push_back(places[video] == '0' ? label : 1 - label);
  }
  Json json = {
      {"evaluation", "probe"},
      {"task", "linear"},
      {"model", model},
      {"architecture", "net"},
      {"dataset", "clips"},
      {"status", "ok"},
      {"settings", {{"train_samples", "all"}}},
      {"view", {{"frames", 8}, {"clips", 1}, {"crops", 1}, {"crop", {224, 224}}}},
      {"chosen", Json::object()},
      {"hashes", {{"weights", model + places}, {"data", std::to_string(places.size())}, {"protocol", "p"}}},
      {"primary_metric", "accuracy"},
      {"metrics", to_json(classification_metrics(outcomes["labels"].get<std::vector<int>>(),
                                                 outcomes["places"].get<std::vector<int>>()))},
      {"counts", {{"listed", places.size()}, {"failed", 0}, {"scored", places.size()}, {"train", 100}}}};
  if (const auto step = parse_number<int>(model.substr(model.rfind('/') + 1))) json["step"] = *step;
  json.merge_patch(changes);
  Row row = json;
  row.outcomes = outcomes;
  return row;
}

inline std::vector<StoredRun> made_run(const fs::path& folder, std::vector<Row> rows,
                                       const Json& info = Json::object()) {
  write_results(folder, info, std::move(rows));
  return read_runs(folder);
}

}  // namespace reelmark::test
