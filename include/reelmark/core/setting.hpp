#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark {

// A value, list or table of a job. It remembers where it was written, so that its accessors can throw an
// InputError that names the file, the line and the key.
struct Setting {
  enum class Kind : std::uint8_t { value, list, table };

  Kind kind = Kind::table;
  std::string name;              // Its key within the parent table.
  std::string key;               // The whole dotted key.
  std::string origin;            // "job.toml:12" or "--set".
  std::filesystem::path folder;  // What a relative path here is relative to.
  Json value;
  std::vector<Setting> children;

  [[noreturn]] void reject(std::string_view cause) const;

  std::string text() const;
  bool flag() const;
  std::int64_t integer(std::int64_t min, std::int64_t max = std::numeric_limits<std::int32_t>::max()) const;
  std::uint64_t seed() const;
  double number(double min, double max) const;
  std::string choice(const Names& allowed) const;
  std::string expanded_text() const;  // With ${NAME} and a leading ~ replaced.
  std::filesystem::path base_folder() const;
  std::filesystem::path path() const;

  // The entry of a table of named things that this setting names.
  template <class Entries>
  const auto& pick(const Entries& entries) const {
    const std::string chosen = choice(names_of(entries));
    return *std::ranges::find_if(entries, [&](const auto& entry) { return entry.name == chosen; });
  }

  // A list's elements; anything else counts as a list of one.
  std::vector<Setting> items() const;

  const std::vector<Setting>& entries() const;
  const Setting* find(std::string_view child) const;
  const Setting& at(std::string_view child) const;
  void allow_keys(const Names& allowed) const;

  std::int64_t integer_or(std::string_view child, std::int64_t fallback, std::int64_t min,
                          std::int64_t max = std::numeric_limits<std::int32_t>::max()) const;
  double number_or(std::string_view child, double fallback, double min, double max) const;
  bool flag_or(std::string_view child, bool fallback) const;
  std::string choice_or(std::string_view child, const std::string& fallback, const Names& allowed) const;

  // Tables merge key by key; any other value of `winner` replaces ours.
  void merge(const Setting& winner);
  Json to_json() const;
};

// `origin` names the source in messages. If `numbered`, they also give the line.
Setting parse_toml(std::string_view text, const std::string& origin, const std::filesystem::path& folder,
                   bool numbered = true);

}  // namespace reelmark
