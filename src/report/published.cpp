#include "report/published.hpp"

#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/shipped.hpp"

namespace reelmark::report {
namespace {

// Checks the keys of a file, table or column, and returns `outer` with the protocol keys that it overrides.
PublishedTable::Protocol read_protocol(const Setting& level, Names own_keys, PublishedTable::Protocol outer,
                                       const Names& tasks) {
  own_keys.insert(own_keys.end(), {"task", "data", "settings", "view", "needs_recipe"});
  level.allow_keys(own_keys);
  if (const Setting* task = level.find("task")) outer.task = task->choice(tasks);
  for (const auto& [key, values] :
       {std::pair{"data", &outer.data}, {"settings", &outer.settings}, {"view", &outer.view}}) {
    if (level.find(key) == nullptr) continue;
    for (const Setting& entry : level.at(key).entries()) (*values)[entry.name] = entry.to_json();
  }
  outer.needs_recipe = level.flag_or("needs_recipe", outer.needs_recipe);
  return outer;
}

PublishedTable::Column read_column(const Setting& column, const PublishedTable::Protocol& outer,
                                   const Names& tasks) {
  PublishedTable::Protocol protocol = read_protocol(
      column, {"title", "key", "benchmark", "dataset", "train_samples", "per_class", "last_epoch", "mean"},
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
          .protocol = std::move(protocol)};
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
  for (const Setting* notes : {file.find("notes"), entry.find("notes")}) {
    if (notes == nullptr) continue;
    for (const Setting& note : notes->items()) table.notes.push_back(note.text());
  }
  return table;
}

}  // namespace

Names published_names() {
  Names names;
  for (const fs::path& file : files_in(shipped_path("jobs/published"), ".toml")) names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

Published read_published(const Setting& compare_with, const Names& tasks) {
  const fs::path path =
      compare_with.text().ends_with(".toml")
          ? compare_with.path()
          : shipped_path("jobs/published") / (compare_with.choice(published_names()) + ".toml");
  if (!is_regular_file(path)) compare_with.reject("there is no file " + path.string());
  require_size(path, max_job_bytes);
  const Setting file = parse_toml(read_text(path), path.string(), path.parent_path());
  const PublishedTable::Protocol protocol = read_protocol(file, {"tables", "figures", "notes"}, {}, tasks);
  Published published{.name = path.stem()};
  for (const Setting& table : file.at("tables").items())
    published.tables.push_back(read_table(table, file, protocol, tasks));
  return published;
}

}  // namespace reelmark::report
