#include "app/job_file.hpp"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/shipped.hpp"
#include "reelmark/app/run.hpp"
#include "reelmark/core/error.hpp"
#include "report/published.hpp"

namespace reelmark::app {
namespace {

constexpr int max_includes = 1000;

Setting read_with_includes(const fs::path& file, std::vector<fs::path> including, int& includes_left) {
  require_size(file, max_job_bytes);
  const Setting own = parse_toml(read_text(file), file.string(), file.parent_path());
  including.push_back(fs::canonical(file));
  Setting merged{.origin = own.origin};
  if (const Setting* includes = own.find("include")) {
    for (const Setting& include :
         includes->kind == Setting::Kind::list ? includes->children : includes->items()) {
      const fs::path other = include.path();
      if (!fs::exists(other)) include.reject(fmt::format("{} does not exist", other.string()));
      if (std::ranges::count(including, fs::canonical(other)) > 0)
        include.reject(fmt::format("{} includes itself", other.string()));
      if (--includes_left < 0) include.reject(fmt::format("the job includes over {} files", max_includes));
      merged.merge(read_with_includes(other, including, includes_left));
    }
  }
  merged.merge(own);
  std::erase_if(merged.children, [](const Setting& child) { return child.name == "include"; });
  return merged;
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view flag,
                                                     std::string_view form) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
    fail<InputError>("{} {}: expected {}", flag, text, form);
  }
  return {trimmed(text.substr(0, equals)), trimmed(text.substr(equals + 1))};
}

// A shell has removed the user's quotes, so a value that is not TOML is text.
Setting parse_override(const std::string& text) {
  const auto [key, value] = split_assignment(text, "--set", "KEY=VALUE");
  try {
    return parse_toml(key + " = " + value, "--set", {}, false);
  } catch (const InputError&) {
    if (value.starts_with('[') || value.starts_with('{')) throw;
    return parse_toml(key + " = " + to_text(value), "--set", {}, false);
  }
}

Setting parse_model(const std::string& text) {
  const auto [name, value] = split_assignment(text, "--model", "NAME=WEIGHTS or NAME=URL#MODEL");
  const bool is_served = value.starts_with("http://") || value.starts_with("https://");
  const std::size_t hash = is_served ? value.find('#') : std::string::npos;
  std::string toml = fmt::format("models.{}.{} = {}\n", to_text(name), is_served ? "endpoint" : "weights",
                                 to_text(value.substr(0, hash)));
  if (hash != std::string::npos)
    toml += fmt::format("models.{}.model = {}", to_text(name), to_text(value.substr(hash + 1)));
  return parse_toml(toml, "--model", {}, false);
}

// Names become file names.
void require_plain_name(const Setting& entry) {
  const auto is_special = [](unsigned char c) { return c == '/' || c == '\\' || std::iscntrl(c) != 0; };
  if (entry.name.empty() || entry.name.size() > 100 || entry.name[0] == '.' ||
      std::ranges::any_of(entry.name, is_special)) {
    entry.reject("a name has 1 to 100 characters, no slash and no leading dot");
  }
}

}  // namespace

std::uint64_t read_seed(const Options& options, std::uint64_t fallback) {
  return options.custom(
      {.key = "seed",
       .help = "The seed of all random choices, which do not depend on the number of ranks.",
       .values = "A whole number from 0"},
      fallback, std::mem_fn(&Setting::seed));
}

JobOptions::JobOptions(const Options& options) {
  options.declare({.key = "include",
                   .help = "Other job files, which this one's keys override.",
                   .values = "A path, or a list of paths"});
  seed = read_seed(options, 0);
  max_failed = options.number("max_failed", 0, {0, 1},
                              "The share of each split's videos that may be bad before a row fails.");
  shard_seconds = options.number(
      "shard_seconds", 60, {0, 86400},
      "Finished work and the state of a training are saved this often, so a kill loses no more.");
  stuck_seconds = options.number("stuck_seconds", default_stuck_seconds, {1, 1e9},
                                 "A rank or a video that makes no progress for this long ends the job.");
  ranks_per_training = options.integer(
      "ranks_per_training", 8, {.min = 1},
      "The most ranks that train one probe, matcher or network. Such groups work side by side.");
  pictures = options.with_default("`true`, unless the output folder's last run had `false`")
                 .flag("pictures", true,
                       "Whether the report shows frames of the videos. `false` is for private data, and "
                       "also removes the pictures of earlier runs from the output folder.");
  const std::string tables = fmt::format("`{}`, or a .toml file", fmt::join(published_names(), "`, `"));
  if (const Setting* given = options.declare(
          {.key = "compare_with", .help = "Prints the run's rows beside published ones.", .values = tables}))
    compare_with = *given;
  for (const char* name : {"models", "views", "datasets", "evaluations"})
    options.declare({.key = name,
                     .help = fmt::format("The job's {}, each under a name of your choice.", name),
                     .values = "Tables, with the keys below"});
}

Schema job_schema() {
  return Options::describe([](const Options& options) { static_cast<void>(JobOptions(options)); });
}

void apply_overrides(Setting& settings, const Names& overrides) {
  for (const std::string& text : overrides) settings.merge(parse_override(text));
}

Setting load_job(const fs::path& file, const Names& models, const Names& overrides) {
  int includes_left = max_includes;
  Setting job = read_with_includes(file, {}, includes_left);
  for (const std::string& model : models) {
    job.merge(parse_model(model));
  }
  apply_overrides(job, overrides);
  if (const Setting* include = job.find("include")) include->reject("only a file can include another");
  job.allow_keys(keys_of(job_schema()));
  for (const char* name : {"models", "views", "datasets", "evaluations"}) {
    std::ranges::for_each(section(job, name), require_plain_name);
  }
  return job;
}

const std::vector<Setting>& section(const Setting& job, std::string_view name) {
  static const std::vector<Setting> none;
  const Setting* found = job.find(name);
  return found != nullptr ? found->entries() : none;
}

std::set<std::string> unwrap_optional_boxes(Setting& job) {
  std::set<std::string> keys;
  for (Setting& part : job.children) {
    if (part.name != "datasets" && part.name != "evaluations") continue;
    for (Setting& entry : part.children) {
      const auto boxes = std::ranges::find(entry.children, "boxes", &Setting::name);
      if (boxes == entry.children.end() || boxes->kind != Setting::Kind::table) continue;
      boxes->allow_keys({"if_present"});
      Setting file = boxes->at("if_present");
      file.name = boxes->name;
      file.key = boxes->key;
      *boxes = std::move(file);
      keys.insert(entry.key);
    }
  }
  return keys;
}

std::vector<Setting> expand_sweep(const Setting& table, const Names& whole) {
  constexpr std::size_t max_points = 10'000;
  std::vector<Setting> points = {table};
  for (std::size_t i = 0; i < table.entries().size(); ++i) {
    const Setting& axis = table.children[i];
    if (axis.kind != Setting::Kind::list || std::ranges::count(whole, axis.name) > 0) continue;
    const std::vector<Setting> values = axis.items();
    if (points.size() * values.size() > max_points)
      axis.reject(fmt::format("the sweep has over {} points", max_points));
    const Json listed = axis.to_json();
    for (const Json& value : listed) {
      if (std::count(listed.begin(), listed.end(), value) > 1)
        axis.reject(fmt::format("{} is listed twice", to_text(value)));
    }
    for (Setting& point : std::exchange(points, {})) {
      for (const Setting& value : values) {
        point.children[i] = value;
        points.push_back(point);
      }
    }
  }
  return points;
}

fs::path find_job(const fs::path& name) {
  if (is_regular_file(name) || (name.has_parent_path() && name.parent_path() != "jobs")) return name;
  Names known;
  for (const fs::path& file : files_in(shipped_path("jobs"), ".toml")) {
    if (file.stem() == name.filename() || file.filename() == name.filename()) return file;
    if (file.stem() != "site") known.push_back(file.stem());
  }
  if (name.has_extension()) return name;
  fail<InputError>("{}: there is no such file or shipped job; {}", name.string(),
                   suggestion(name.filename().string(), known));
}

}  // namespace reelmark::app
