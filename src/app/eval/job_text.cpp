#include "app/eval/job_text.hpp"

#include <fmt/ranges.h>

#include "app/datasets.hpp"
#include "app/job_file.hpp"
#include "app/models.hpp"
#include "core/pattern.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark::app {
namespace {

// TOML's strings are JSON's, except that DEL must be escaped too.
std::string toml_string(const Json& text) {
  static const Pattern del("\x7f");
  return del.replaced(to_text(text), R"(\\u007f)");
}

std::string toml_key(const std::string& key) {
  static const Pattern bare("[A-Za-z0-9_-]+");
  return bare.match(key) ? key : toml_string(key);
}

std::string toml_value(const Json& value) {
  if (!value.is_structured()) return toml_string(value);
  Names parts;
  for (const auto& [key, item] : value.items())
    parts.push_back(value.is_array() ? toml_value(item) : toml_key(key) + " = " + toml_value(item));
  return value.is_array() ? fmt::format("[{}]", fmt::join(parts, ", "))
                          : fmt::format("{{ {} }}", fmt::join(parts, ", "));
}

bool is_section(const Json& value) {
  return value.is_object() && std::ranges::all_of(value, [](const Json& entry) { return entry.is_object(); });
}

Names path_keys() {
  Schema all = model_schema();
  const auto add = [&](const Schema& schema) { all.insert(all.end(), schema.begin(), schema.end()); };
  add(job_schema());
  for (const DatasetFormat& format : all_dataset_formats()) {
    add(format.schema);
    add(common_dataset_schema(format));
  }
  for (const TaskKind& kind : task_kinds()) add(kind.schema());
  std::erase_if(all, [](const OptionInfo& info) {
    return info.values.find("path") == std::string::npos && info.values.find("file") == std::string::npos;
  });
  return keys_of(all);
}

// A path in --set is relative to the working directory, and one in a file to that file.
void make_paths_whole(Setting& setting, const Names& keys) {
  for (Setting& child : setting.children) make_paths_whole(child, keys);
  if (setting.origin != "--set" || !setting.value.is_string() || std::ranges::count(keys, setting.name) == 0)
    return;
  if (std::error_code ignored; fs::exists(setting.text(), ignored))
    setting.value = whole_path(setting.text());
}

std::string closing_line(std::string_view text) {
  return fmt::format("\n# `reelmark eval` replaces this file only if it is unedited ({:.8}).\n",
                     digest_of(text).hex());
}

bool is_unedited(const fs::path& file) {
  const std::string text = read_bytes(file);
  const std::size_t length = text.size() - std::min(text.size(), closing_line("").size());
  return text.substr(length) == closing_line(text.substr(0, length));
}

}  // namespace

std::string whole_path(const fs::path& path) {
  fs::path whole;
  // After a link, ".." is the parent of its target.
  for (const fs::path& part : fs::absolute(path)) {
    if (part == "..") whole = fs::weakly_canonical(whole).parent_path();
    if (part != ".." && part != "." && !part.empty()) whole /= part;
  }
  return whole;
}

std::string plain_name(const std::string& text) {
  static const Pattern others(R"([^\p{L}\p{M}\p{N}_-]+)");
  static const Pattern core(R"([_-]*(.*?)[_-]*)");
  const std::string plain = others.replaced(text, "_");
  const std::optional<Names> found = core.match(plain);
  std::string name = found ? (*found)[1] : "";
  if (name.empty() || name.size() > 100) return fmt::format("unnamed-{:.6}", digest_of(text).hex());
  return name;
}

std::string job_text(const Json& job, const Names& comments) {
  static const Pattern controls(R"(\p{Cc})");
  std::string text;
  for (const std::string& comment : comments) text += "# " + controls.replaced(comment, " ") + '\n';
  std::string top;
  std::string sections;
  for (const auto& [key, value] : job.items()) {
    if (!is_section(value)) {
      top += fmt::format("{} = {}\n", toml_key(key), toml_value(value));
      continue;
    }
    for (const auto& [name, entry] : value.items()) {
      sections += fmt::format("\n[{}.{}]\n", toml_key(key), toml_key(name));
      for (const auto& [own, item] : entry.items())
        sections += fmt::format("{} = {}\n", toml_key(own), toml_value(item));
    }
  }
  return text + (top.empty() ? "" : '\n' + top) + sections;
}

Json with_overrides(const Json& job, const Names& overrides) {
  Setting merged = parse_toml(job_text(job), "eval", {}, false);
  apply_overrides(merged, overrides);
  if (!overrides.empty()) make_paths_whole(merged, path_keys());
  return merged.to_json();
}

fs::path save_job(const fs::path& folder, const std::string& text) {
  require_writable(folder);
  fs::path file = folder / "job.toml";
  for (int number = 2; exists(file) && !is_unedited(file); ++number)
    file = folder / fmt::format("job-{}.toml", number);
  write_atomically(file, text + closing_line(text));
  return file;
}

}  // namespace reelmark::app
