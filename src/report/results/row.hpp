#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"
#include "reelmark/metrics/metrics.hpp"

namespace reelmark::report {

// The result of one model on one dataset under one protocol. docs/results.md describes the fields.
struct Row {
  enum class Status : std::uint8_t { ok, partial, failed };

  struct Hashes {
    std::string weights;
    std::string data;
    std::string protocol;
    std::string list;  // The first release did not write it.
    bool operator==(const Hashes&) const = default;
  };

  struct PublishedSplit {
    std::string name;
    bool exact = false;
    std::string note;
  };

  struct Benchmark {
    std::string name;
    int fold = 1;
    bool as_published = false;
  };

  struct Leak {
    std::size_t videos = 0;
    bool published = false;  // The published split has the same overlap.
    std::string cause;
  };

  std::string evaluation;
  std::string task;
  std::string model;
  std::optional<std::int64_t> step;
  std::string architecture;
  Json served;  // Null unless a server runs the model.
  std::string dataset;
  Status status = Status::ok;
  std::string error;  // A partial row has one too if its shortcut audit failed.
  Json settings = Json::object();
  Json view = Json::object();
  Json chosen = Json::object();
  Hashes hashes;
  std::string primary_metric;
  std::vector<Metric> metrics;
  Json counts = Json::object();
  double seconds = 0;
  std::string precision;
  Names assumed;
  std::optional<PublishedSplit> published_split;
  std::optional<Benchmark> benchmark;
  std::optional<Leak> leak;
  bool reused = false;
  // All other fields, such as `chance`, `usage` and `shortcuts`. No key may be the name of a member above.
  Json details = Json::object();
  std::string outcomes_file;  // The field `outcomes`, which write_results() sets.

  // The remaining members are not part of the row's JSON.
  Json outcomes;           // By video or episode, or null. write_results() moves them to their own file.
  bool bad_input = false;  // The row failed because of the user's input.
  std::filesystem::path results_file;  // Set once the row has been written or read.

  bool failed() const { return status == Status::failed; }
  bool partial() const { return status == Status::partial; }
  // Returns null if the row has no such metric.
  const Metric* find_metric(std::string_view name) const;
  // Throws InputError if the row has no such metric.
  const Metric& metric(std::string_view name) const;
  const Metric& primary() const { return metric(primary_metric); }
  // The metric's value, negated if lower is better, so that the best row has the largest.
  double signed_value(std::string_view name) const;

  // Both return null for a missing value. `pointer` is a JSON pointer, such as "/usage/failed".
  const Json& setting(const std::string& key) const;
  const Json& detail(const std::string& pointer) const;
  // What tells one model of a name from another: its weights, its layer and pooling, and its probe.
  std::string network_key() const {
    return hashes.weights + to_text(detail("/feature")) + to_text(detail("/probe"));
  }

  // A glob's checkpoints are named FAMILY/CHECKPOINT. Any other model is a family of one.
  std::string family() const { return model.substr(0, model.find('/')); }
};

void to_json(Json& json, const Row& row);
// Throws InputError that names the first field that is missing or has the wrong type.
void from_json(const Json& json, Row& row);

// A score over episodes has a second interval, which also covers the choice of videos. Null for other scores.
const Interval* pool_interval(const Metric& metric);

// The field `metrics` of a row.
Json to_json(const std::vector<Metric>& metrics);
std::vector<Metric> metrics_from_json(const Json& json);

}  // namespace reelmark::report
