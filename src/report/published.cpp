#include "report/published.hpp"

#include <spdlog/spdlog.h>

#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/shipped.hpp"
#include "reelmark/core/error.hpp"
#include "report/columns.hpp"

namespace reelmark::report {
namespace {

// Checks the keys of a file, table or column, and returns `outer` with the protocol keys that it overrides.
PublishedTable::Protocol read_protocol(const Setting& level, Names own_keys, PublishedTable::Protocol outer,
                                       const Names& tasks) {
  own_keys.insert(own_keys.end(), {"task", "data", "settings", "view", "needs_recipe"});
  level.allow_keys(own_keys);
  if (const Setting* task = level.find("task"))
    outer.task = tasks.empty() ? task->text() : task->choice(tasks);
  for (const auto& [key, values] :
       {std::pair{"data", &outer.data}, {"settings", &outer.settings}, {"view", &outer.view}}) {
    if (level.find(key) == nullptr) continue;
    for (const Setting& entry : level.at(key).entries()) (*values)[entry.name] = entry.to_json();
  }
  outer.needs_recipe = level.flag_or("needs_recipe", outer.needs_recipe);
  return outer;
}

Names notes_of(const Setting& level) {
  Names notes;
  if (level.find("notes") == nullptr) return notes;
  for (const Setting& note : level.at("notes").items()) notes.push_back(note.text());
  return notes;
}

PublishedTable::Column read_column(const Setting& column, const PublishedTable::Protocol& outer,
                                   const Names& tasks) {
  PublishedTable::Protocol protocol = read_protocol(
      column,
      {"title", "key", "benchmark", "dataset", "train_samples", "per_class", "last_epoch", "mean", "notes"},
      outer, tasks);
  if (protocol.task.empty()) column.reject("the key 'task' is missing here, in the table and in the file");
  const auto text = [&](const char* key) { return column.find(key) != nullptr ? column.at(key).text() : ""; };
  return {.title = column.at("title").text(),
          .benchmark = text("benchmark"),
          .dataset = text("dataset"),
          .train_samples = column.integer_or("train_samples", 0, 1),
          .per_class = column.flag_or("per_class", false),
          .last_epoch = column.flag_or("last_epoch", false),
          .is_mean = column.flag_or("mean", false),
          .protocol = std::move(protocol),
          .notes = notes_of(column)};
}

PublishedTable read_table(const Setting& entry, const Setting& file, PublishedTable::Protocol protocol,
                          const Names& tasks) {
  protocol = read_protocol(entry, {"title", "figures", "columns", "notes"}, protocol, tasks);
  const bool inherits_figures = entry.find("figures") == nullptr && file.find("figures") != nullptr;
  const Setting& figures = (inherits_figures ? file : entry).at("figures");
  if (!is_regular_file(figures.path())) figures.reject("there is no file " + figures.path().string());
  const CsvTable csv = read_csv(figures.path(), "model");
  PublishedTable table{.title = entry.at("title").text(), .lines = std::vector<Names>(csv.rows.size())};
  const auto add_cells = [&](const std::string& key, const Setting& origin) {
    const std::optional<std::size_t> index = csv.column(lower_case(key));
    if (!index) {
      origin.reject(figures.path().string() + " has no column '" + key + "'; " +
                    suggestion(key, csv.header.cells));
    }
    for (std::size_t i = 0; i < csv.rows.size(); ++i)
      table.lines[i].push_back(csv.rows[i].cells[*index].empty() ? "-" : csv.rows[i].cells[*index]);
  };
  add_cells("model", figures);
  add_cells("source", figures);
  for (const Setting& column : entry.at("columns").items()) {
    table.columns.push_back(read_column(column, protocol, tasks));
    if (table.columns[0].is_mean) column.reject("a mean needs columns to its left");
    add_cells(column.at("key").text(), column.at("key"));
  }
  table.notes = notes_of(file);
  std::ranges::move(notes_of(entry), std::back_inserter(table.notes));
  return table;
}

// Whether `actual` has another value for a key of `expected`. A missing key counts only if `required`.
bool differs_from(const Json& expected, const Json& actual, bool required = false) {
  for (const auto& [key, value] : expected.items()) {
    if (actual.contains(key) ? actual[key] != value : required) return true;
  }
  return false;
}

}  // namespace

bool PublishedTable::Column::takes(const Row& row) const {
  const Json samples = train_samples > 0 ? Json(train_samples) : Json("all");
  return row.task == protocol.task && row.settings.value("train_samples", Json("all")) == samples &&
         ((!dataset.empty() && row.dataset == dataset) ||
          (!benchmark.empty() && row.benchmark && row.benchmark->name == benchmark));
}

PublishedTable::Marks PublishedTable::Column::marks_of(const Row& row) const {
  Marks marks;
  if (row.partial() || (row.leak && !row.leak->published) || differs_from(protocol.data, row.settings) ||
      (row.benchmark && (!row.benchmark->as_published || row.benchmark->fold != 1)))
    marks['*'] = "not the published videos: another split or subset, or some failed";
  const Json& source = row.detail("/recipe/source");
  const bool has_own_recipe = source.is_null() || source == "ours" || !row.detail("/recipe/changed").empty();
  if ((protocol.needs_recipe && has_own_recipe) || differs_from(protocol.settings, row.settings) ||
      differs_from(protocol.view, row.view, true))
    marks['o'] = "our settings: no source confirms the recipe here, or the job changes it";
  if (row.setting("select") == "test") marks['t'] = "the epoch was chosen on the test split";
  return marks;
}

std::string PublishedTable::best_on_test() const {
  return columns[0].protocol.task == "attentive" ? "best probe on test" : "best epoch on test";
}

Names published_names() {
  Names names;
  for (const fs::path& file : files_in(shipped_path("jobs/published"), ".toml")) names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

Published read_published(const Setting& compare_with, const Names& tasks) {
  const bool is_path = compare_with.text().ends_with(".toml");
  const fs::path path =
      is_path ? compare_with.path()
              : shipped_path("jobs/published") / (compare_with.choice(published_names()) + ".toml");
  if (!is_regular_file(path)) compare_with.reject("there is no file " + path.string());
  require_size(path, max_job_bytes);
  const Setting file = parse_toml(read_text(path), path.string(), path.parent_path());
  const PublishedTable::Protocol protocol = read_protocol(file, {"tables", "figures", "notes"}, {}, tasks);
  Published published{.name = path.stem(), .origin = is_path ? absolute(path) : path.stem()};
  for (const Setting& table : file.at("tables").items())
    published.tables.push_back(read_table(table, file, protocol, tasks));
  return published;
}

Published read_published(const std::string& name_or_path, const std::string& place) {
  return read_published(
      Setting{.kind = Setting::Kind::value, .key = "compare_with", .origin = place, .value = name_or_path},
      Names());
}

std::vector<Published> published_for(const std::vector<StoredRun>& runs) {
  Names origins;
  for (const StoredRun& run : runs) {
    // Earlier releases have it only as the job wrote it.
    const Json provenance = run.info.value("provenance", Json::object());
    const Json origin =
        provenance.value("compare_with", provenance.value(Json::json_pointer("/job/compare_with"), Json()));
    if (origin.is_string()) add_once(origins, origin);
  }
  std::vector<Published> files;
  for (const std::string& origin : origins.empty() ? published_names() : origins) {
    try {
      files.push_back(read_published(origin, "the job"));
    } catch (const InputError& error) {
      spdlog::warn(
          "the table has no published rows from {}; to add them, give `report` --compare-with FILE ({})",
          origin, error.what());
    }
  }
  return files;
}

}  // namespace reelmark::report
