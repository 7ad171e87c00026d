#include "reelmark/core/options.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

namespace reelmark {
namespace {

std::string range_text(std::string_view noun, Range range) {
  if (range.max >= Range().max) return fmt::format("{} from {}", noun, range.min);
  return fmt::format("{} from {} to {}", noun, range.min, range.max);
}

std::string choices_text(const Names& choices) { return fmt::format("`{}`", fmt::join(choices, "`, `")); }

}  // namespace

struct Options::State {
  Setting table;
  std::uint64_t seed = 0;
  bool is_describing = false;
  Json settings = Json::object();
  Schema schema;
  std::vector<Setting> files;
};

Options::Options(Setting table, std::uint64_t seed)
    : state_(std::make_shared<State>(State{.table = std::move(table), .seed = seed})) {}

Schema Options::describe(const std::function<void(const Options&)>& read) {
  const Options options({});
  options.state_->is_describing = true;
  read(options);
  return options.state_->schema;
}

const Setting* Options::declare(OptionInfo info) const {
  const Setting* given = table().find(info.key);
  info.is_setting = is_setting_;
  if (info.fallback_text.empty()) info.fallback_text = fallback_text_;
  if (std::ranges::count(state_->schema, info.key, &OptionInfo::key) == 0)
    state_->schema.push_back(std::move(info));
  return given;
}

bool Options::flag(const std::string& key, bool fallback, const std::string& help) const {
  return custom({.key = key, .help = help, .values = "`true`, `false`"}, fallback,
                std::mem_fn(&Setting::flag));
}

double Options::number(const std::string& key, double fallback, Range range, const std::string& help) const {
  return custom({.key = key, .help = help, .values = range_text("A number", range), .range = range}, fallback,
                [&](const Setting& given) { return given.number(range.min, range.max); });
}

std::string Options::choice(const std::string& key, const std::string& fallback, const Names& allowed,
                            const std::string& help) const {
  return custom({.key = key, .help = help, .values = choices_text(allowed), .choices = allowed}, fallback,
                [&](const Setting& given) { return given.choice(allowed); });
}

std::optional<std::int64_t> Options::integer_or(const std::string& key, const std::string& word,
                                                std::optional<std::int64_t> fallback, Range range,
                                                const std::string& help) const {
  const std::string values =
      range_text("A whole number", range) + (word.empty() ? "" : ", or `" + word + "`");
  const auto parse = [&](const Setting& given) {
    if (!word.empty() && given.value.is_string()) return Json(given.choice({word}));
    return Json(given.integer(std::llround(range.min), std::llround(range.max)));
  };
  const Json value = custom({.key = key, .help = help, .values = values, .range = range},
                            fallback ? Json(*fallback) : Json(word), parse);
  return value.is_string() ? std::nullopt : std::optional(value.get<std::int64_t>());
}

Names Options::choices(const std::string& key, const Names& allowed, const std::string& help) const {
  const auto parse = [&](const Setting& list) {
    Names chosen;
    for (const Setting& item : list.items()) chosen.push_back(item.choice(allowed));
    return chosen;
  };
  const std::string values = allowed.empty() ? "None" : "A list of " + choices_text(allowed);
  return custom({.key = key, .help = help, .values = values, .is_list = true, .choices = allowed}, Names(),
                parse);
}

std::optional<Setting> Options::text(const std::string& key, const std::string& help) const {
  custom({.key = key, .help = help, .values = "Text"}, Json(), std::mem_fn(&Setting::text));
  return has(key) ? std::optional(table().at(key)) : std::nullopt;
}

std::optional<Setting> Options::file(const std::string& key, const std::string& help) const {
  custom({.key = key, .help = help, .values = "A path"}, Json(),
         [](const Setting& given) { return std::filesystem::path(given.text()).filename().string(); });
  return has(key) ? std::optional(state_->files.emplace_back(table().at(key))) : std::nullopt;
}

const std::vector<Setting>& Options::files() const { return state_->files; }

void Options::nested(const std::string& key, const std::function<void(const Options&)>& read) const {
  Options inner(has(key) ? table().at(key) : Setting{.key = table().key, .origin = table().origin},
                state_->seed);
  inner.state_->is_describing = is_describing();
  read(inner);
  inner.table().allow_keys(keys_of(inner.state_->schema));
  for (OptionInfo info : inner.state_->schema) {
    info.key.insert(0, key + ".");
    (info.is_setting ? *this : unrecorded()).declare(std::move(info));
  }
  if (!inner.settings().empty()) record(key, inner.settings());
}

Options Options::when(bool applies) const {
  Options copy = *this;
  copy.applies_ &= applies;
  return copy;
}

Options Options::unrecorded() const {
  Options copy = when(false);
  copy.is_setting_ = false;
  return copy;
}

Options Options::with_default(std::string text) const {
  Options copy = *this;
  copy.fallback_text_ = std::move(text);
  return copy;
}

void Options::record(const std::string& key, Json value) const {
  if (applies_) state_->settings[key] = std::move(value);
}

std::uint64_t Options::seed() const {
  record("seed", state_->seed);
  return state_->seed;
}

void Options::require(const std::string& key) const {
  if (!is_describing()) table().at(key);
}

bool Options::is_describing() const { return state_->is_describing; }
const Setting& Options::table() const { return state_->table; }
const Json& Options::settings() const { return state_->settings; }

Names keys_of(const Schema& schema) {
  Names keys;
  for (const OptionInfo& option : schema) {
    const std::string key = option.key.substr(0, option.key.find('.'));
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return keys;
}

Names list_keys_of(const Schema& schema) {
  Names keys;
  for (const OptionInfo& option : schema) {
    if (option.is_list) keys.push_back(option.key);
  }
  return keys;
}

std::string options_table(const Schema& schema) {
  std::string table = "| Key | Values | Default | Meaning |\n|---|---|---|---|\n";
  for (const OptionInfo& option : schema) {
    std::string fallback = option.fallback_text;
    if (fallback.empty())
      fallback = option.fallback.is_null() ? "None" : "`" + to_text(option.fallback) + "`";
    table += fmt::format("| `{}` | {} | {} | {} |\n", option.key, option.values, fallback,
                         boost::replace_all_copy(option.help, "|", "\\|"));
  }
  return table;
}

}  // namespace reelmark
