#include "report/results/skipped.hpp"

namespace reelmark::report {

void to_json(Json& json, const Skipped& entry) {
  json = {{"evaluation", entry.evaluation}, {"task", entry.task}};
  if (!entry.model.empty()) json["model"] = entry.model;
  if (!entry.dataset.empty()) json["dataset"] = entry.dataset;
  json["reason"] = entry.reason;
}

void from_json(const Json& json, Skipped& entry) {
  entry = {json.at("evaluation"), json.value("task", ""), json.value("model", ""), json.value("dataset", ""),
           json.at("reason")};
}

std::string skip_text(const Skipped& entry) {
  return entry.evaluation + (entry.model.empty() ? "" : " of " + entry.model) +
         (entry.dataset.empty() ? "" : " on " + entry.dataset) + ": " + entry.reason;
}

}  // namespace reelmark::report
