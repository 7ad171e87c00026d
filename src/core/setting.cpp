#include "reelmark/core/setting.hpp"

#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

[[noreturn]] void reject_type(const Setting& setting, std::string_view expected) {
  setting.reject(fmt::format("expected {}, not {}", expected, to_text(setting.to_json())));
}

}  // namespace

void Setting::reject(std::string_view cause) const {
  if (key.empty()) fail<InputError>("{}: {}", origin, cause);
  fail<InputError>("{}: {}: {}", origin, key, cause);
}

std::string Setting::text() const {
  if (!value.is_string()) reject_type(*this, "text in quotes");
  return value.get<std::string>();
}

bool Setting::flag() const {
  if (!value.is_boolean()) reject_type(*this, "true or false");
  return value.get<bool>();
}

std::int64_t Setting::integer(std::int64_t min, std::int64_t max) const {
  if (!value.is_number_integer() || value < min || value > max)
    reject_type(*this, fmt::format("a whole number from {} to {}", min, max));
  return value.get<std::int64_t>();
}

std::uint64_t Setting::seed() const {
  return static_cast<std::uint64_t>(integer(0, std::numeric_limits<std::int64_t>::max()));
}

double Setting::number(double min, double max) const {
  const bool within = value.is_number() && value.get<double>() >= min && value.get<double>() <= max;
  if (!within) reject_type(*this, fmt::format("a number from {} to {}", min, max));
  return value.get<double>();
}

std::string Setting::choice(const Names& allowed) const {
  std::string chosen = text();
  if (std::ranges::count(allowed, chosen) == 0)
    reject(fmt::format("unknown value '{}'; {}", chosen, suggestion(chosen, allowed)));
  return chosen;
}

std::string Setting::expanded_text() const {
  std::string expanded = text();
  if (expanded.starts_with("~/")) expanded.replace(0, 1, "${HOME}");
  for (std::size_t open = expanded.find("${"); open != std::string::npos; open = expanded.find("${", open)) {
    const std::size_t close = expanded.find('}', open);
    if (close == std::string::npos) reject("'${' is never closed");
    const std::string variable = expanded.substr(open + 2, close - open - 2);
    const std::optional<std::string> replacement = environment(variable);
    if (!replacement) reject(fmt::format("the environment variable {} is not set", variable));
    expanded.replace(open, close + 1 - open, *replacement);
    open += replacement->size();
  }
  return expanded;
}

std::filesystem::path Setting::base_folder() const {
  // Variables are set in the shell, so a path that starts with one is relative to the working directory.
  return text().starts_with("${") ? "" : folder;
}

std::filesystem::path Setting::path() const { return base_folder() / expanded_text(); }

std::vector<Setting> Setting::items() const {
  if (kind != Kind::list) return {*this};
  if (children.empty()) reject("the list is empty");
  return children;
}

const std::vector<Setting>& Setting::entries() const {
  if (kind != Kind::table) reject_type(*this, "a table");
  return children;
}

const Setting* Setting::find(std::string_view child) const {
  const auto found = std::ranges::find(entries(), child, &Setting::name);
  return found == children.end() ? nullptr : &*found;
}

const Setting& Setting::at(std::string_view child) const {
  const Setting* found = find(child);
  if (found == nullptr) reject(fmt::format("the key '{}' is missing", child));
  return *found;
}

void Setting::allow_keys(const Names& allowed) const {
  for (const Setting& child : entries()) {
    if (std::ranges::count(allowed, child.name) == 0)
      child.reject("unknown key; " + suggestion(child.name, allowed));
  }
}

std::int64_t Setting::integer_or(std::string_view child, std::int64_t fallback, std::int64_t min,
                                 std::int64_t max) const {
  const Setting* found = find(child);
  return found != nullptr ? found->integer(min, max) : fallback;
}

double Setting::number_or(std::string_view child, double fallback, double min, double max) const {
  const Setting* found = find(child);
  return found != nullptr ? found->number(min, max) : fallback;
}

bool Setting::flag_or(std::string_view child, bool fallback) const {
  const Setting* found = find(child);
  return found != nullptr ? found->flag() : fallback;
}

std::string Setting::choice_or(std::string_view child, const std::string& fallback,
                               const Names& allowed) const {
  const Setting* found = find(child);
  return found != nullptr ? found->choice(allowed) : fallback;
}

void Setting::merge(const Setting& winner) {
  if (kind != Kind::table || winner.kind != Kind::table) {
    *this = winner;
    return;
  }
  for (const Setting& child : winner.children) {
    const auto ours = std::ranges::find(children, child.name, &Setting::name);
    if (ours == children.end()) {
      children.push_back(child);
    } else {
      ours->merge(child);
    }
  }
}

Json Setting::to_json() const {
  if (kind == Kind::value) return value;
  Json json = kind == Kind::list ? Json::array() : Json::object();
  for (const Setting& child : children) {
    if (kind == Kind::list) {
      json.push_back(child.to_json());
    } else {
      json[child.name] = child.to_json();
    }
  }
  return json;
}

}  // namespace reelmark
