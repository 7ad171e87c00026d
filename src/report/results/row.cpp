#include "report/results/row.hpp"

#include <algorithm>

#include "reelmark/core/error.hpp"

namespace reelmark::report {
namespace {

const Json null_json;
const Names status_names = {"ok", "partial", "failed"};

// Each parse_field() throws Json::exception or InputError if the value has the wrong shape.
template <class T>
void parse_field(const Json& json, T& value) {
  json.get_to(value);
}

void parse_field(const Json& json, Json& object) { object = json.get_ref<const Json::object_t&>(); }
void parse_field(const Json& json, std::vector<Metric>& metrics) { metrics = metrics_from_json(json); }

void parse_field(const Json& json, std::optional<std::int64_t>& step) {
  if (!json.is_number_integer()) throw InputError("expected a whole number");
  step = json.get<std::int64_t>();
}

void parse_field(const Json& json, Row::Status& status) {
  const auto found = std::ranges::find(status_names, json.get<std::string>());
  if (found == status_names.end()) throw InputError("expected ok, partial or failed");
  status = static_cast<Row::Status>(found - status_names.begin());
}

void parse_field(const Json& json, Row::Hashes& hashes) {
  hashes = {json.value("weights", ""), json.value("data", ""), json.value("protocol", ""),
            json.value("list", "")};
}

void parse_field(const Json& json, std::optional<Row::PublishedSplit>& split) {
  split = {json.at("name"), json.value("exact", false), json.value("note", "")};
}

void parse_field(const Json& json, std::optional<Row::Benchmark>& benchmark) {
  benchmark = {json.at("name"), json.value("fold", 1), json.value("as_published", false)};
}

void parse_field(const Json& json, std::optional<Row::Leak>& leak) {
  leak = {json.value("videos", std::size_t{0}), json.value("published", false), json.value("cause", "")};
}

}  // namespace

const Metric* Row::find_metric(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  return found == metrics.end() ? nullptr : &*found;
}

const Metric& Row::metric(std::string_view name) const {
  if (const Metric* found = find_metric(name)) return *found;
  fail<InputError>("{} of {} on {} has no metric '{}'", evaluation, model, dataset, name);
}

double Row::signed_value(std::string_view name) const {
  const Metric& found = metric(name);
  return found.higher_is_better ? found.value : -found.value;
}

const Json& Row::setting(const std::string& key) const {
  return settings.contains(key) ? settings[key] : null_json;
}

const Json& Row::detail(const std::string& pointer) const {
  const Json::json_pointer path(pointer);
  return details.contains(path) ? details[path] : null_json;
}

void to_json(Json& json, const Row& row) {
  json = {{"evaluation", row.evaluation}, {"task", row.task}, {"model", row.model}};
  if (row.step) json["step"] = *row.step;
  if (!row.architecture.empty()) json["architecture"] = row.architecture;
  if (!row.served.is_null()) json["served"] = row.served;
  json["dataset"] = row.dataset;
  json["status"] = status_names[static_cast<std::size_t>(row.status)];
  if (row.failed()) json["error"] = row.error;
  json["settings"] = row.settings;
  json["view"] = row.view;
  json["chosen"] = row.chosen;
  json["hashes"] = {
      {"weights", row.hashes.weights}, {"data", row.hashes.data}, {"protocol", row.hashes.protocol}};
  if (!row.hashes.list.empty()) json["hashes"]["list"] = row.hashes.list;
  json["primary_metric"] = row.primary_metric;
  json["metrics"] = to_json(row.metrics);
  json["counts"] = row.counts;
  json["seconds"] = row.seconds;
  if (!row.precision.empty()) json["precision"] = row.precision;
  if (!row.assumed.empty()) json["assumed"] = row.assumed;
  if (const auto& split = row.published_split)
    json["published_split"] = {{"name", split->name}, {"exact", split->exact}, {"note", split->note}};
  if (const auto& set = row.benchmark)
    json["benchmark"] = {{"name", set->name}, {"fold", set->fold}, {"as_published", set->as_published}};
  if (const auto& leak = row.leak)
    json["leak"] = {{"videos", leak->videos}, {"published", leak->published}, {"cause", leak->cause}};
  if (row.reused) json["reused"] = true;
  json.update(row.details);
  if (!row.error.empty()) json["error"] = row.error;
  if (!row.outcomes_file.empty()) json["outcomes"] = row.outcomes_file;
}

void from_json(const Json& json, Row& row) {
  for (const char* key : {"evaluation", "task", "model", "dataset", "status", "primary_metric", "settings",
                          "view", "chosen", "hashes", "metrics", "counts"}) {
    if (!json.contains(key)) fail<InputError>("has no '{}'", key);
  }
  row = {.details = json};
  // Moves a field from the details to its member, so that only unknown fields remain there.
  const auto take = [&](const char* key, auto& member) {
    if (!json.contains(key)) return;
    try {
      parse_field(json[key], member);
    } catch (const std::exception& error) {
      fail<InputError>("has an invalid '{}': {}", key, error.what());
    }
    row.details.erase(key);
  };
  take("evaluation", row.evaluation);
  take("task", row.task);
  take("model", row.model);
  take("step", row.step);
  take("architecture", row.architecture);
  take("served", row.served);
  take("dataset", row.dataset);
  take("status", row.status);
  take("error", row.error);
  take("settings", row.settings);
  take("view", row.view);
  take("chosen", row.chosen);
  take("hashes", row.hashes);
  take("primary_metric", row.primary_metric);
  take("metrics", row.metrics);
  take("counts", row.counts);
  take("seconds", row.seconds);
  take("precision", row.precision);
  take("assumed", row.assumed);
  take("published_split", row.published_split);
  take("benchmark", row.benchmark);
  take("leak", row.leak);
  take("reused", row.reused);
  take("outcomes", row.outcomes_file);
  if (!row.failed() && !row.metrics.empty() && row.find_metric(row.primary_metric) == nullptr)
    fail<InputError>("has no value for its primary metric '{}'", row.primary_metric);
}

const Interval* pool_interval(const Metric& metric) {
  const auto found = std::ranges::find(metric.intervals, "video_pool", &Interval::name);
  return found == metric.intervals.end() ? nullptr : &*found;
}

Json to_json(const std::vector<Metric>& metrics) {
  Json json = Json::object();
  for (const Metric& metric : metrics) {
    json[metric.name] = {{"value", metric.value},
                         {"low", metric.low},
                         {"high", metric.high},
                         {"higher_is_better", metric.higher_is_better},
                         {"intervals", Json::object()}};
    for (const Interval& interval : metric.intervals)
      json[metric.name]["intervals"][interval.name] = {{"low", interval.low}, {"high", interval.high}};
  }
  return json;
}

std::vector<Metric> metrics_from_json(const Json& json) {
  std::vector<Metric> metrics;
  for (const auto& [name, entry] : json.get_ref<const Json::object_t&>()) {
    metrics.push_back({.name = name,
                       .value = entry.at("value"),
                       .low = entry.at("low"),
                       .high = entry.at("high"),
                       .higher_is_better = entry.value("higher_is_better", true)});
    const Json intervals = entry.value("intervals", Json::object());
    for (const auto& [kind, interval] : intervals.items())
      metrics.back().intervals.push_back({kind, interval.at("low"), interval.at("high")});
  }
  return metrics;
}

}  // namespace reelmark::report
