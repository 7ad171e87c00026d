#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>

#include "reelmark/core/setting.hpp"

namespace reelmark {

// The smallest and the largest value that an option allows.
struct Range {
  double min = 0;
  double max = std::numeric_limits<std::int32_t>::max();
};

// What the manual says of one option.
struct OptionInfo {
  std::string key;       // A key of a nested table has the table's name and a dot in front.
  std::string help;      // One or more whole sentences.
  std::string values;    // What it accepts, such as "true or false".
  bool is_list = false;  // A list is then its value. For other options a list is a sweep.
  Json fallback;
  std::string fallback_text;  // Shown in place of `fallback`, for a default that depends on something else.
  bool is_setting = true;     // Whether results show it under `settings`.
  Names choices;
  std::optional<Range> range;
};

using Schema = std::vector<OptionInfo>;

// Reads the options in one table of a job.
//
// One call defines an option. It parses and checks the value, makes the key known, describes it for the
// manual, and adds the value to settings(), which enters cache keys. The schema comes from making the same
// calls on an empty table, so a reader must ask for every key whatever the others' values are, and must open
// no file. Copies share their settings and schema.
class Options {
 public:
  // `seed` is the job's or the evaluation's.
  explicit Options(Setting table, std::uint64_t seed = 0);
  // The schema of the options that `read` asks for.
  static Schema describe(const std::function<void(const Options&)>& read);

  bool flag(const std::string& key, bool fallback, const std::string& help) const;
  double number(const std::string& key, double fallback, Range range, const std::string& help) const;
  std::string choice(const std::string& key, const std::string& fallback, const Names& allowed,
                     const std::string& help) const;

  template <std::integral T>
  T integer(const std::string& key, T fallback, Range range, const std::string& help) const {
    return static_cast<T>(*integer_or(key, "", static_cast<std::int64_t>(fallback), range, help));
  }
  // A whole number, or a `word` such as "auto" or "all", which gives an empty result.
  std::optional<std::int64_t> integer_or(const std::string& key, const std::string& word,
                                         std::optional<std::int64_t> fallback, Range range,
                                         const std::string& help) const;

  // A list of any of `allowed`, empty by default.
  Names choices(const std::string& key, const Names& allowed, const std::string& help) const;
  // Optional text. The caller gets the Setting, so that a later error can name its line.
  std::optional<Setting> text(const std::string& key, const std::string& help) const;
  // An optional path. The settings hold only the file's name.
  std::optional<Setting> file(const std::string& key, const std::string& help) const;

  // An option of any other type, which must convert to JSON. `info` needs the key, help and values.
  template <class T, class Parse>
  T custom(OptionInfo info, T fallback, Parse parse) const {
    info.fallback = fallback;
    const Setting* given = declare(info);
    T value = given != nullptr ? T(parse(*given)) : std::move(fallback);
    record(info.key, value);
    return value;
  }
  // Only makes a key known, and gives its value if the table has one. The caller parses and records it.
  const Setting* declare(OptionInfo info) const;
  // Has `read` ask for the options of a nested table, and then refuses any other key there.
  void nested(const std::string& key, const std::function<void(const Options&)>& read) const;

  // Unless `applies`, options that are read through the result are left out of the settings.
  Options when(bool applies) const;
  // For options that change no score, such as a memory limit.
  Options unrecorded() const;
  // The manual gives `text` as the default of options that are read through the result.
  Options with_default(std::string text) const;

  // Adds a value that is no option of this table to the settings, or replaces one in its place.
  void record(const std::string& key, Json value) const;
  // The seed, which this adds to the settings.
  std::uint64_t seed() const;
  // Throws InputError if the key is missing, except while the schema is being made.
  void require(const std::string& key) const;
  bool has(const std::string& key) const { return table().find(key) != nullptr; }
  bool is_describing() const;

  // For errors that concern several keys: table().reject(cause).
  const Setting& table() const;
  // The values in the order in which they were read, defaults included.
  const Json& settings() const;
  // The paths that file() has read.
  const std::vector<Setting>& files() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
  bool applies_ = true;
  bool is_setting_ = true;
  std::string fallback_text_;
};

// The keys that a table with this schema may have, and those of them whose lists are no sweeps.
Names keys_of(const Schema& schema);
Names list_keys_of(const Schema& schema);

// The keys of a table whose key `selector` names one of `kinds`, each of which has its own schema. Without
// the selector the keys of all kinds are allowed, so that the error names the misspelt selector.
template <class Kinds, class SchemaOf>
Names keys_for(const Setting& table, const std::string& selector, const Kinds& kinds, SchemaOf schema_of) {
  Schema all = {{.key = selector}};
  const Setting* chosen = table.find(selector);
  for (const auto& kind : kinds) {
    if (chosen == nullptr || &chosen->pick(kinds) == &kind)
      std::ranges::copy(std::invoke(schema_of, kind), std::back_inserter(all));
  }
  return keys_of(all);
}

// A Markdown table with a line for each option.
std::string options_table(const Schema& schema);

}  // namespace reelmark
