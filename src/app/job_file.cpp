#include "app/job_file.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"

namespace reelmark {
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
  job.allow_keys({"include", "seed", "max_failed", "shard_seconds", "stuck_seconds", "ranks_per_training",
                  "compare_with", "models", "views", "datasets", "evaluations"});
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

}  // namespace reelmark
